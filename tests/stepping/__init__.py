"""Single-steps a live JVM thread and judges the stack that pyunwind gives at every instruction."""
