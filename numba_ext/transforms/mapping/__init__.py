"""Lay the work-items of a `Range` onto threads, as a schedule says.

Before these passes an id is a work-item's. After them it is a thread's.
"""
