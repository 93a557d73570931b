"""Each module here is a fuzz target: `seeds()` gives starting inputs, and `run(data)` must return for any bytes.

Coverage comes from all of the C, and from the Python functions that a target lists in `TRACED`.
"""
