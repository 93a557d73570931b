"""Compiles the programs that tests run, once for each content, into build/workloads."""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.runtimes import installed, jdk
from tests.support.workloads import ROOT

CACHE = ROOT / "build" / "workloads"


def built(sources, command_for):
    """The folder that `command_for(folder)` has filled. Headers beside the sources count as part of them."""
    command = [str(word) for word in command_for(Path())]
    installed(command[0])
    inputs = [*sources, *sorted({header for source in sources for header in source.parent.glob("*.h")})]
    digest = hashlib.sha256(repr((command, [path.read_bytes() for path in inputs])).encode()).hexdigest()
    folder = CACHE / f"{sources[0].stem}-{digest[:12]}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(dir=CACHE))
        try:
            scratch.chmod(0o755)
            subprocess.run([str(word) for word in command_for(scratch)], check=True)
            if not folder.exists():
                scratch.rename(folder)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    return folder


def compile_c(source, *flags, compiler="gcc", name=None):
    """The path of the program, or with "-shared" of the library. Flags come last, so they override -O2."""
    source = Path(source)
    name = name or source.stem
    common = ["-O2", "-g", "-pthread", "-D_GNU_SOURCE"]
    return built([source], lambda folder: [compiler, *common, source, "-o", folder / name, *flags]) / name


def jni_headers(version):
    return [f"-I{jdk(version) / name}" for name in ("include", "include/linux")]


def compile_java(*sources, version=8):
    """The class path of the sources. What JDK 8 compiles runs on every JDK."""
    paths = [Path(source) for source in sources]
    javac = jdk(version) / "bin" / "javac"
    return built(paths, lambda folder: [javac, "-J-XX:TieredStopAtLevel=1", "-g", "-d", folder, *paths])


def java_command(source, *arguments, version=17, options=(), compiled_by=8):
    """The command that runs the class in `source` on that JDK."""
    classes = compile_java(source, version=compiled_by)
    return [jdk(version) / "bin" / "java", *options, "-cp", classes, Path(source).stem, *arguments]
