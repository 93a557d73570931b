"""Allocation profiles: a hook preloaded into a command hands its stacks to the same walker as every other sample."""
