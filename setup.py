import os
from glob import glob

from setuptools import Extension, setup

OPERATORS, JEMALLOC = "csrc/preload/operators.c", "csrc/preload/jemalloc.c"


def hook(name, sources):
    """A library for LD_PRELOAD. It is no Python module, but is built and shipped like one."""
    # Without -fno-builtin the compiler may turn the inside of a wrapper into a call to the wrapper.
    flags = ["-std=gnu11", "-O2", "-fvisibility=hidden", "-fno-builtin", "-fno-sanitize=all", "-Wall", "-Wextra"]
    return Extension(
        f"pyunwind.allocations.{name}",
        sources,
        depends=sorted(glob("csrc/*/*.h")),
        include_dirs=["csrc"],
        define_macros=[("_GNU_SOURCE", "1")],
        libraries=["m", "dl", "pthread"],
        extra_compile_args=flags + ["-Werror"] * bool(os.environ.get("PYUNWIND_WERROR")),
        extra_link_args=["-fno-sanitize=all", "-Wl,-z,now"],
    )


sources = sorted(set(glob("csrc/preload/*.c")) - {OPERATORS, JEMALLOC})
setup(
    cffi_modules=["pyunwind/_core/build.py:builder"],
    ext_modules=[
        hook("hook", sources),
        hook("operators_hook", [*sources, OPERATORS]),
        hook("jemalloc_hook", [*sources, OPERATORS, JEMALLOC]),
    ],
)
