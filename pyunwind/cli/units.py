"""Times and sizes as people type them."""

import re
from argparse import ArgumentTypeError

SECONDS = {"": 1, "s": 1, "ms": 1e-3, "us": 1e-6, "m": 60, "h": 3600}
BYTES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


def seconds(text: str) -> float:
    number = text.rstrip("smuh")
    try:
        return float(number) * SECONDS[text[len(number) :]]
    except (ValueError, KeyError):
        raise ArgumentTypeError(f"write a time such as 30, 250ms, 5m or 1h, not {text!r}") from None


def duration(text: str) -> float | None:
    return None if text == "unlimited" else seconds(text)


def time_range(text: str) -> tuple[float | None, ...]:
    bounds = [bound.strip() for bound in text.split(":")]
    if len(bounds) != 2:
        raise ArgumentTypeError(f"write FROM:TO in seconds, such as 2:5.5, :10 or 250ms:, not {text!r}")
    return tuple(seconds(bound) if bound else None for bound in bounds)


def byte_count(text: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,20})([kmg]?)i?b?", text.lower())):
        raise ArgumentTypeError(f"write a number of bytes such as 4096, 64k or 2MB, not {text!r}")
    return int(match[1]) * BYTES[match[2]]
