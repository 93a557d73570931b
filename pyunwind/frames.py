"""The vocabulary: frames, stacks, and the reasons a walk ends."""

from enum import Enum
from typing import NamedTuple


class TextEnum(str, Enum):
    """Members compare, print and serialise as their value."""

    def __str__(self) -> str:
        return str(self.value)


class Kind(TextEnum):
    NATIVE = "native"
    KERNEL = "kernel"
    INTERPRETED = "interpreted"
    COMPILED = "compiled"
    INLINED = "inlined"
    STUB = "stub"
    LABEL = "label"
    GENERATED = "generated"


class Language(TextEnum):
    NATIVE = "native"
    JAVA = "java"
    JS = "js"
    PYTHON = "python"


class Category(TextEnum):
    """The built-in categories. A label may bring any other text as its category."""

    JAVA = "Java"
    JS = "JS"
    PYTHON = "Python"
    NATIVE = "native"
    JVM = "JVM"
    GC = "GC"
    JIT_COMPILER = "JIT compiler"
    KERNEL = "kernel"
    GENERATED = "generated"


class Reason(TextEnum):
    """Why a walk ended. Only ROOT makes a stack complete."""

    ROOT = "root"
    TRUNCATED = "truncated"
    UNREADABLE = "unreadable"
    UNKNOWN_CODE = "unknown_code"
    NO_UNWIND_INFO = "no_unwind_info"
    UNKNOWN_REGISTER = "unknown_register"
    BAD_FRAME = "bad_frame"
    CODE_CHANGED = "code_changed"
    DEOPTIMIZING = "deoptimizing"
    HEAP_FRAMES = "heap_frames"
    TOO_DEEP = "too_deep"
    NOT_CAPTURED = "not_captured"


class Frame(NamedTuple):
    name: str
    kind: Kind = Kind.NATIVE
    language: Language = Language.NATIVE
    category: str = Category.NATIVE
    module: str | None = None
    file: str | None = None
    line: int | None = None
    pc: int | None = None
    sp: int | None = None
    approximate: bool = False


class Stack(NamedTuple):
    frames: list[Frame]
    """Youngest first."""
    reason: Reason

    @property
    def complete(self) -> bool:
        return self.reason is Reason.ROOT
