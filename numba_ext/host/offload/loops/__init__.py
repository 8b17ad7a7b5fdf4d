"""Loops as kernels: a `prange` on many work-items, and any other loop on one."""
