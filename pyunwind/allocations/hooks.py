"""Chooses the library to preload into a command, and refuses a program that could not load it."""

import os
import re
import shutil
import sys
from importlib.util import find_spec
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from pyunwind.errors import UnsupportedError

VARIANTS = {"jemalloc": "jemalloc_hook", "tcmalloc": "operators_hook", "mimalloc": "operators_hook"}
"""For the allocators that have ways in besides malloc."""


class Linkage(NamedTuple):
    machine: tuple[str, int]
    loader: str
    """Empty for a static program."""
    libraries: list[str]

    @property
    def platform(self) -> tuple[tuple[str, int], bool]:
        return self.machine, "musl" in self.loader


def linkage(path: str) -> Linkage | None:
    """None for a script, and for whatever else starting it will report better."""
    try:
        with open(path, "rb") as file:
            elf = ELFFile(file)
            loaders = [segment.get_interp_name() for segment in elf.iter_segments("PT_INTERP")]
            tags = [tag for segment in elf.iter_segments("PT_DYNAMIC") for tag in segment.iter_tags("DT_NEEDED")]
            return Linkage((elf["e_machine"], elf.elfclass), "".join(loaders), [tag.needed for tag in tags])
    except (OSError, ELFError):
        return None


def check_loadable(name: str, program: Linkage) -> None:
    if not program.loader:
        raise UnsupportedError(
            f"{name} is statically linked, so it cannot load the allocation hook; link it dynamically, or use -e cpu"
        )
    own = linkage(sys.executable)
    if own and own.platform != program.platform:
        raise UnsupportedError(
            f"{name} uses another C library or architecture than the allocation hook was built for; "
            "install pyunwind in the same kind of system as the program"
        )


def preload_for(name: str) -> str:
    """The value of LD_PRELOAD. The hook comes first, so that it wraps an allocator that is already preloaded."""
    preloaded = os.environ.get("LD_PRELOAD", "")
    program = linkage(shutil.which(name) or name)
    if program:
        check_loadable(name, program)
    libraries = " ".join([preloaded, *(program.libraries if program else [])])
    variant = next((variant for allocator, variant in VARIANTS.items() if allocator in libraries), "hook")
    spec = find_spec(f"{__package__}.{variant}")
    if not spec or not spec.origin:
        raise UnsupportedError("this pyunwind was built without its allocation hook; install it again")
    if re.search(r"[\s:]", spec.origin):
        # LD_PRELOAD has no way to quote, so the path goes through a folder that stays open in this process.
        folder = os.open(os.path.dirname(spec.origin), os.O_PATH)
        return f"/proc/{os.getpid()}/fd/{folder}/{os.path.basename(spec.origin)} {preloaded}".strip()
    return f"{spec.origin} {preloaded}".strip()
