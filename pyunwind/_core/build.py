"""Describes the C extension to cffi: the declarations in csrc/include, and every C file of the core."""

import os
import re
from pathlib import Path

from cffi import FFI

SOURCES = Path("csrc")
HEADERS = sorted((SOURCES / "include").glob("*.h"))
BUILT_ALONE = {"preload"}


def declarations(header: Path, seen: set[Path]) -> str:
    """The header without preprocessor lines, which cffi cannot read, after the headers that it includes."""
    if header in seen:
        return ""
    seen.add(header)
    text = header.read_text(encoding="utf-8")
    included = re.findall(r'^#include "include/(.+)"', text, re.MULTILINE)
    before = "".join(declarations(header.with_name(name), seen) for name in included)
    return before + re.sub(r"^#.*", "", text, flags=re.MULTILINE)


def make_builder() -> FFI:
    seen: set[Path] = set()
    flags = ["-std=gnu11", "-O2", "-fvisibility=hidden", "-fno-plt", "-Wall", "-Wextra"]
    # Packing a frame's pc and sp into one vector register lengthens the chain of loads that a walk waits for.
    flags.append("-fno-tree-slp-vectorize")
    if os.environ.get("PYUNWIND_WERROR"):
        flags.append("-Werror")
    ffi = FFI()
    ffi.cdef("".join(declarations(header, seen) for header in HEADERS))
    ffi.cdef('extern "Python" bool pu_python_namer(void *, pu_name_query *);')
    ffi.cdef('extern "Python" void pu_python_listener(void *, pu_notice *);')
    ffi.set_source(
        "pyunwind._core._binding",
        "\n".join(f'#include "include/{header.name}"' for header in HEADERS),
        sources=[str(path) for path in sorted(SOURCES.glob("*/*.c")) if path.parent.name not in BUILT_ALONE],
        depends=[str(path) for path in sorted(SOURCES.glob("*/*.h"))],
        include_dirs=[str(SOURCES)],
        define_macros=[("_GNU_SOURCE", "1")],
        extra_compile_args=flags,
    )
    return ffi


builder = make_builder()
