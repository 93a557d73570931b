"""Runs pytest on a copy of the project built with ASan and UBSan: `python -m tests.support.sanitizers ARGUMENT...`."""

import os
import shutil
import subprocess
import sys

from tests.support.workloads import ROOT

FLAGS = "-g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all"
# Python frees little at exit, and its own allocator would hide the ends of small buffers.
ENVIRONMENT = {"ASAN_OPTIONS": "detect_leaks=0", "UBSAN_OPTIONS": "print_stacktrace=1", "PYTHONMALLOC": "malloc"}


def instrumented_copy(name, flags=""):
    """The folder of a built copy. Times are kept, so that it is built again only when the C has changed."""
    folder = ROOT / "build" / name
    for part in ("csrc", "tests"):
        shutil.rmtree(folder / part, ignore_errors=True)
    for part in ("csrc", "pyunwind", "tests"):
        ignored = shutil.ignore_patterns("*.so", "__pycache__")
        shutil.copytree(ROOT / part, folder / part, ignore=ignored, dirs_exist_ok=True)
    for part in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy2(ROOT / part, folder)
    # GCC's UBSan lets arithmetic on a null pointer pass.
    compiler = "ccache clang" if shutil.which("ccache") else "clang"
    environment = {**os.environ, "CC": compiler, "CFLAGS": f"{FLAGS} {flags}", "PYUNWIND_WERROR": ""}
    subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "-i"], cwd=folder, env=environment, check=True)
    return folder


if __name__ == "__main__":
    os.chdir(instrumented_copy("sanitized"))
    # ASan must find the C++ runtime when it starts, or it cannot pass on an exception.
    libraries = f"libclang_rt.asan-{os.uname().machine}.so", "libstdc++.so"
    runtimes = [subprocess.getoutput(f"clang -print-file-name={name}") for name in libraries]
    command = [sys.executable, "-m", "pytest", "--capture=sys", *sys.argv[1:]]
    os.execve(sys.executable, command, {**os.environ, **ENVIRONMENT, "LD_PRELOAD": " ".join(runtimes)})
