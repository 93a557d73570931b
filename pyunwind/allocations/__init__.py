"""Allocation profiles: a hook preloaded into a command hands its stacks to the same walker as every other sample."""

DEFAULT_INTERVAL = 512 << 10
MAX_INTERVAL = 1 << 40
UNITS = {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


def byte_count(text: str) -> int:
    """A number like 4096, 64k or 2MB."""
    number = text.lower().removesuffix("b").removesuffix("i")
    return int(number[:-1]) * UNITS[number[-1]] if number[-1:] in UNITS else int(number)
