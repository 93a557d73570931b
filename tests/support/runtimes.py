"""Finds the real runtimes that tests run, and fetches from conda-forge those that are missing."""

import fcntl
import os
import shutil
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

JDKS = (8, 11, 17, 21, 25)
NODES = (20, 22, 24, 26)
HOME = Path(os.environ.get("PYUNWIND_RUNTIMES", Path.home() / ".cache" / "pyunwind" / "runtimes"))


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def installed(program):
    return shutil.which(program) or missing(program)


@contextmanager
def locked(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def fetched(name, package):
    """The folder of a conda-forge package."""
    prefix = HOME / name
    with locked(HOME / f"{name}.lock"):
        if not (prefix / "bin").exists():
            if not shutil.which("micromamba"):
                missing(f"micromamba, which fetches {package},")
            subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package], check=True)
    return prefix


@cache
def jdk(version):
    """The folder that holds bin/java."""
    for system in Path("/usr/lib/jvm").glob(f"java-{version}-openjdk-*"):
        if (system / "bin" / "java").exists():
            return system
    prefix = fetched(f"jdk{version}", f"openjdk={version}")
    return (prefix / "bin" / "java").resolve().parent.parent


@cache
def node(version):
    """The path of the program."""
    system = shutil.which("node")
    if system and subprocess.check_output([system, "--version"], text=True).startswith(f"v{version}."):
        return Path(system)
    return fetched(f"node{version}", f"nodejs={version}") / "bin" / "node"
