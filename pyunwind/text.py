"""Names from a target are untrusted: this keeps them text in a terminal or on a line."""


def printable(text: str) -> str:
    """Spell control characters, line breaks and direction overrides as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode("ascii") for c in text)
