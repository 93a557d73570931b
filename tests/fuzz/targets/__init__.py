"""Each module here is a fuzz target: `seeds()` gives starting inputs, and `run(data)` must return for any bytes."""
