"""Lays out the project for the guest, with its C built by the cross compiler."""

import os
import shutil
import subprocess
import sys

from tests.rig.image import PROJECT, PYTHON, ROOT

WORK = PROJECT / "build" / "rig"
TREE = WORK / "project"
COMPILER = "aarch64-linux-gnu-gcc"


def copy_sources():
    """Times are kept, so that only what changed is built again."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(listing, cwd=PROJECT, check=True, capture_output=True, text=True).stdout.split("\0")
    shutil.rmtree(TREE, ignore_errors=True)
    for name in names:
        if (PROJECT / name).is_file():
            (TREE / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(PROJECT / name, TREE / name)


def build_extension():
    """setup.py as ever, but with the cross compiler and the guest's Python headers."""
    headers = WORK / "include"
    if not headers.exists():
        shutil.copytree(ROOT / "usr/include" / PYTHON, headers)
        shutil.copy(ROOT / "usr/include/aarch64-linux-gnu" / PYTHON / "pyconfig.h", headers)
    compiler = f"{'ccache ' * bool(shutil.which('ccache'))}{COMPILER} -I{headers}"
    environment = {**os.environ, "CC": compiler, "LDSHARED": f"{COMPILER} -shared", "PYUNWIND_WERROR": "1"}
    command = [
        sys.executable,
        "setup.py",
        "-q",
        "build_ext",
        "--build-lib",
        WORK / "lib",
        "--build-temp",
        WORK / "temp",
    ]
    subprocess.run(command, cwd=PROJECT, env=environment, check=True)
    for library in (WORK / "lib").rglob("*.so"):
        name = str(library.relative_to(WORK / "lib")).replace("x86_64", "aarch64")
        shutil.copy(library, TREE / name)


def build_workloads(versions):
    """javac takes minutes under emulation."""
    from tests.stepping.jvm import built

    for version in versions:
        folder = built(version, "aarch64", COMPILER)
        shutil.copytree(folder, TREE / folder.relative_to(PROJECT))


def stage(versions):
    WORK.mkdir(parents=True, exist_ok=True)
    copy_sources()
    build_extension()
    build_workloads(versions)
    subprocess.run([sys.executable, "-m", "compileall", "-qq", "-d", "/project", TREE], check=False)
