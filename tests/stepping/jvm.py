"""Builds the Java workloads, and starts a JVM with its main thread under ptrace."""

import hashlib
import os
import platform
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyunwind
from tests.stepping import machines
from tests.stepping.compilations import Compilations
from tests.stepping.judge import Judge
from tests.stepping.stepper import Stepper
from tests.stepping.tracee import Exited, Tracee
from tests.support.build import compile_c, jni_headers
from tests.support.bytecode import CallGraph, disassemble
from tests.support.runtimes import jdk, locked
from tests.support.workloads import ROOT

SOURCES = Path(__file__).parent / "java"
JAVAC_INPUT = [SOURCES / f"{name}.java" for name in ("Driver", "Natives", "Faults", "Intrinsics", "Linkage")]
BUILT = ROOT / "build" / "stepping"


def huge_frame_source(count=540):
    """A method that keeps over 4 KB alive across a call, which is where AArch64 has its third form of prologue."""
    return f"""class CallsHuge {{
        static long farHuge(long[] values) {{
            if (values == null) return Calls.farLeaf(0);
            long {", ".join(f"v{i} = values[{i}]" for i in range(count))};
            return Calls.farLeaf(1) + {" + ".join(f"v{i}" for i in range(count))};
        }}
    }}"""


def built(version, arch, compiler="gcc"):
    """The folder with the workloads' classes, their listing, and their JNI library for an architecture."""
    sources = [*SOURCES.glob("*.java")]
    sources += [path for path in SOURCES.glob("since*/*.java") if int(path.parent.name[5:]) <= version]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted([*sources, SOURCES / "natives.c"])))
    folder = BUILT / f"jdk{version}-{digest.hexdigest()[:12]}"
    (folder / arch).mkdir(parents=True, exist_ok=True)
    with locked(folder / "lock"):
        if not (folder / "listing").exists():
            exports = ["--add-exports=java.base/jdk.internal.vm=ALL-UNNAMED"] * (version >= 21)
            javac = [jdk(version) / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-g", "-nowarn", *exports]
            (folder / "CallsHuge.java").write_text(huge_frame_source())
            subprocess.run([*javac, "-d", folder, folder / "CallsHuge.java", *sources], check=True)
            (folder / "listing").write_text(disassemble(jdk(version) / "bin/javap", folder.glob("*.class")))
        library = folder / arch / "libnatives.so"
        if not library.exists():
            subprocess.run(
                [compiler, "-O2", "-shared", "-fPIC", *jni_headers(version), SOURCES / "natives.c", "-o", library],
                check=True,
            )
    return folder


def driver_flags(version, folder, arch, log):
    flags = ["-Xbatch", "-Xss512k", "-Xmx128m", "-XX:-UsePerfData", "-XX:+ExplicitGCInvokesConcurrent"]
    flags += ["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", f"-XX:LogFile={log}"]
    flags += ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*.far*", "-XX:CompileCommand=exclude,*.slow*"]
    flags += [f"-Djava.library.path={folder / arch}", "-cp", folder]
    if version >= 21:
        flags += [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.lang", "jdk.internal.vm")]
        flags += ["--enable-native-access=ALL-UNNAMED"]
    return flags


def without_sha_instructions(version):
    """The flag that makes an x86-64 JDK 11 or 17 use AVX2 for SHA-256."""
    return f"-agentpath:{compile_c(SOURCES / 'hide_sha.c', '-shared', '-fPIC', *jni_headers(version))}"


def main_thread(pid):
    """The launcher runs `main` in the first thread that it starts."""
    return min(
        (int(name) for name in os.listdir(f"/proc/{pid}/task") if int(name) != pid), key=lambda tid: (tid < pid, tid)
    )


@contextmanager
def traced(command, wait_until_ready):
    """The JVM, its main thread held stopped, and pyunwind attached to it."""
    with ExitStack() as stack:
        jvm = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0))
        stack.callback(jvm.kill)
        wait_until_ready(jvm)
        tracee = Tracee(machines.host(), jvm.pid, main_thread(jvm.pid))
        stack.callback(tracee.close)
        stack.enter_context(tracee.on_one_core())
        stack.callback(os.kill, jvm.pid, 9)
        yield jvm, tracee, stack.enter_context(pyunwind.attach(jvm.pid))


def _expect_ready(jvm):
    line = jvm.stdout.readline()
    assert line == b"ready\n", f"the driver did not start: {line!r}"


@contextmanager
def driven(version, report, workloads=(), flags=(), seed=0):
    """A stepper for a JVM that runs the workloads, all by default."""
    arch, report.uses_zgc = platform.machine(), "-XX:+UseZGC" in flags
    folder = built(version, arch)
    scratch = Path(tempfile.mkdtemp())
    log = scratch / "compilations.xml"
    java = [
        jdk(version) / "bin/java",
        f"-XX:ErrorFile={scratch}/crash.log",
        *driver_flags(version, folder, arch, log),
    ]
    with traced([*java, *flags, "Driver", str(seed), *workloads], _expect_ready) as (jvm, tracee, process):
        judge = Judge(CallGraph((folder / "listing").read_text()), Compilations(log))
        stepper = Stepper(tracee, process.unwind, judge, report, seed)
        stepper.disturb = lambda random: jvm.stdin.write(random.choice([b"s"] * 7 + [b"g"]))
        jvm.stdin.write(b"!")
        try:
            yield stepper
        except Exited as exit:
            raise AssertionError(f"the JVM ended with {exit}: {jvm.stdout.read().decode()}") from None
        finally:
            for compiler_log in Path("/tmp").glob(f"hs_c*_pid{jvm.pid}.log"):
                compiler_log.unlink()
            shutil.rmtree(scratch)


def _wait_for_threads(jvm):
    while jvm.poll() is None and len(os.listdir(f"/proc/{jvm.pid}/task")) < 9:
        time.sleep(0.01)


def step_program(version, report, arguments, steps, seed=0):
    """Steps the main thread of any program, judged by the shadow stack alone, and again each time that it ends."""
    while report.steps < steps:
        before = report.steps
        with traced([jdk(version) / "bin/java", *arguments], _wait_for_threads) as (_, tracee, process):
            try:
                Stepper(tracee, process.unwind, Judge(), report, seed + before).step_at_random(steps)
            except Exited:
                assert report.steps > before, "the program ended before it could be stepped"
