"""Signatures as people write them."""

import re

PRIMITIVES = {
    "B": "byte",
    "C": "char",
    "D": "double",
    "F": "float",
    "I": "int",
    "J": "long",
    "S": "short",
    "Z": "boolean",
}
JAVA_TYPE = re.compile(r"(\[{0,255})(?:([BCDFIJSZ])|L([^;()]+);)")
JAVA_DESCRIPTOR = re.compile(rf"\((?P<parameters>(?:{JAVA_TYPE.pattern})*)\)(?:V|{JAVA_TYPE.pattern})")


def readable(signature: str) -> str:
    """(Ljava/lang/String;[I)V becomes (String, int[]). What is no Java descriptor stays as it is."""
    if not (descriptor := JAVA_DESCRIPTOR.fullmatch(signature)):
        return signature
    parameters = (
        PRIMITIVES.get(primitive, name.rpartition("/")[2]) + "[]" * len(dimensions)
        for dimensions, primitive, name in JAVA_TYPE.findall(descriptor["parameters"])
    )
    return f"({', '.join(parameters)})"
