"""Times `dpjit` beside the array library and other compilers: python -m benchmarks.offload."""
