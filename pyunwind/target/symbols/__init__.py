"""Where the names of native and generated code come from."""
