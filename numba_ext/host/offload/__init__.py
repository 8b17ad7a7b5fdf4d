"""`dpjit` on device arrays: the function runs as Python, and hands its heavy parts to kernels.

`code/` finds those parts in the bytecode, `arrays/` fuses array statements, `loops/` makes kernels
of loops, and `running.py` joins them. It is all imported when the first such function is called.
"""
