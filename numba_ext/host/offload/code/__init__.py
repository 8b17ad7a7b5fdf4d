"""Reading and editing the bytecode of a function. Nothing here knows of arrays or devices."""
