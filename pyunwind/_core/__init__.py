"""The C core, as cffi binds it. csrc/include is its manual."""

from pyunwind._core._binding import ffi, lib

__all__ = ["ffi", "lib"]
