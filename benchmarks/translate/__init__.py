"""Rewrites a case's kernel in a peer's terms, so that each algorithm is written in Python once.

A peer gets what a careful user would give it: sizes as constants, floats of the data's precision,
and atomics only where work-items share an element.
"""
