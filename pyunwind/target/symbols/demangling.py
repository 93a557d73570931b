"""From a linker's symbol to a bare name and a signature."""

import re

_RUST_HASH = re.compile(r"::(h[0-9a-f]{16})$")
_RUST_ESCAPE = re.compile(r"(?<![^:])_(?=\$)|\$(\w+)\$|\.\.")
_RUST_LETTERS = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}
# Each choice starts with a plain character, which lets the search skip to the next of those.
_TOKEN = re.compile(
    r"operator(?<!\woperator)(?:\(\)|\[\]|<=>|<<=?|>>=?|->\*?|[<>]=?| )|\(anonymous namespace\)|->|<|>|\(|\)|\{|\}| "
)


def demangle(symbol: str) -> tuple[str, str]:
    """The name, and what tells overloads apart. The pieces that a compiler splits off (`f.cold`) count as `f`."""
    symbol = symbol.partition("@")[0] or symbol
    if not symbol.startswith(("_Z", "_R")):
        return _without(r"(\.(cold|part|isra|constprop|lto_priv|llvm|localalias)(\.\d+)*)+$", symbol) or symbol, ""
    from pyunwind.target.symbols.expansion import expand

    text = expand(_without(r"(\.[a-z_]+|\.\d+)+$", symbol))
    if not text:
        return symbol, ""
    if symbol.startswith("_R"):
        return text, ""
    if rust_hash := _RUST_HASH.search(text):
        return _RUST_ESCAPE.sub(_unescape_rust, text[: rust_hash.start()]), ""
    return _split_signature(text)


def _without(endings: str, symbol: str) -> str:
    return re.sub(endings, "", symbol) if "." in symbol else symbol


def _unescape_rust(match: re.Match[str]) -> str:
    code = match[1]
    if code is None:
        return "::" if match[0] == ".." else ""
    is_character = re.fullmatch(r"u[0-9a-f]{2,5}", code) and chr(int(code[1:], 16)).isprintable()
    return chr(int(code[1:], 16)) if is_character else _RUST_LETTERS.get(code, match[0])


def _split_signature(text: str) -> tuple[str, str]:
    """Drop a template's return type, and cut before the last parameter list that is inside no brackets."""
    depth, start, in_operator = 0, 0, False
    name_span = (0, len(text))
    # Nothing after the last opening parenthesis can move the cut.
    last = text.rfind("(")
    for token in _TOKEN.finditer(text):
        if token.start() > last:
            break
        mark = token[0]
        if mark in "<({":
            if mark == "(" and not depth:
                name_span, in_operator = (start, token.start()), False
            depth += 1
        elif mark in ">)}":
            depth = max(0, depth - 1)
        elif mark.startswith("operator") and not depth:
            in_operator = True
        elif mark == " " and not depth and not in_operator and not text.startswith(("const", "&"), token.end()):
            start = token.end()
    return text[name_span[0] : name_span[1]] or text, text[name_span[1] :]
