"""The JVMs whose threads stand still."""

import os
import shutil
from pathlib import Path

from tests.support.build import compile_c, compile_java, java_command, jni_headers
from tests.support.runtimes import jdk
from tests.support.workloads import Workload

HERE = Path(__file__).parent
PARKED = HERE / "Parked.java"


def parked(version, *options, threads=21, depth=20):
    return Workload(java_command(PARKED, threads, depth, version=version, options=options))


def waiters(process):
    return [thread for thread in process.threads() if thread.name.startswith("a long name")]


def expected_names(count):
    return {f"a long name for a waiting thread {'日😀' if i % 2 else 'é'} {i}" for i in range(count)}


def libjvm(version):
    return jdk(version) / "lib" / "server" / "libjvm.so"


def copy_of_libjvm(version, folder):
    """The copy, and the options that run it. A JVM finds the rest of its JDK from where it lies."""
    home = shutil.copytree(jdk(version), folder / "jdk", copy_function=os.symlink, ignore_dangling_symlinks=True)
    copy = home / libjvm(version).relative_to(jdk(version))
    copy.unlink()
    shutil.copy(libjvm(version), copy)
    return copy, [f"-XXaltjvm={copy.parent}", f"-Dsun.boot.library.path={jdk(version)}/lib"]


def libjvm_without_a_field(folder):
    """A copy that does not describe nmethod::_scopes_pcs_offset, and the options that run it."""
    copy, options = copy_of_libjvm(17, folder)
    copy.write_bytes(copy.read_bytes().replace(b"_scopes_pcs_offset\0", b"_scopes_new_offset\0"))
    return copy, options


def embedder(library, **options):
    """A program that loads this JVM once it gets a line."""
    program = compile_c(HERE / "embedder.c", *jni_headers(17))
    return Workload([program, library, f"-Djava.class.path={compile_java(PARKED)}"], ready="waiting", **options)
