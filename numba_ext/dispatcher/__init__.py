"""Finds out which arguments a kernel needs as literals, and keeps what it compiles for them."""
