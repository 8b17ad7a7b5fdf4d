"""Array statements: recorded as they are reached, and then run as few kernels."""
