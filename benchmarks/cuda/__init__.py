"""The measurements on an NVIDIA card: python -m benchmarks --device cuda.

`grids` and `from_opencl` need no card and no CuPy, so the tests check them.
"""
