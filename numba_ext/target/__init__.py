"""The Numba target: from a Python function and its argument types to a program in LLVM IR."""
