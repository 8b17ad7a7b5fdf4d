"""Operators and functions on numbers. `table` lists them all."""

from numba_ext.target.builtins.maths import rows, table

for _section in table.TABLE.values():
    for _row in _section:
        rows.register(_row)
