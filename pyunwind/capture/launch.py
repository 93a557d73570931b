"""Starts a command for a recording, held back until the recorder is ready."""

import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress

from pyunwind._core import lib
from pyunwind.errors import Error

JAVA_FLAGS = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
JDK_TOOLS = ("javac", "javadoc", "jar", "jshell")
CANNOT_EXECUTE = 127


def java_flags(command: Sequence[str]) -> list[str]:
    """What makes a JVM describe its inlined frames at every instruction, unless the command has a view on that."""
    program = os.path.basename(command[0])
    if any("DebugNonSafepoints" in word for word in command):
        return []
    return JAVA_FLAGS if program == "java" else [f"-J{flag}" for flag in JAVA_FLAGS if program in JDK_TOOLS]


class Launched:
    """A child process that executes the command once it is released. Make it before any thread is started."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str] | None = None) -> None:
        """`variables` are added to its environment."""
        import shutil

        self.name = os.path.basename(command[0])
        if not shutil.which(command[0]):
            raise Error(f"cannot run {command[0]}: there is no such executable file; check its name and PATH")
        self.status: int | None = None
        """Once it is reaped: its exit code, or minus the signal that ended it."""
        wait_end, self._release_end = os.pipe()
        self._failure_end, report_end = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            try:
                os.close(self._release_end)
                os.environ.update(variables or {})
                self._become(command, wait_end, report_end)
            finally:
                os._exit(CANNOT_EXECUTE)
        os.close(wait_end)
        os.close(report_end)

    @staticmethod
    def _become(command: Sequence[str], wait_end: int, report_end: int) -> None:
        lib.pu_let_parent_stop_us()
        # Python ignores these, and a program would inherit that.
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        if os.read(wait_end, 1):
            try:
                os.execvp(command[0], list(command))
            except OSError as error:
                os.write(report_end, str(error.strerror).encode())

    def release(self) -> None:
        """Return once the command runs."""
        os.write(self._release_end, b"!")
        os.close(self._release_end)
        with open(self._failure_end, "rb") as failure:
            if reason := failure.read():
                raise Error(f"cannot run {self.name}: {reason.decode()}; check that it is a program for this machine")

    def poll(self) -> int | None:
        if self.status is None:
            with suppress(ChildProcessError):
                pid, status = os.waitpid(self.pid, os.WNOHANG)
                self.status = os.waitstatus_to_exitcode(status) if pid else None
        return self.status

    def terminate(self) -> None:
        """Ask it to end. One that was never released just exits."""
        if self.poll() is None:
            os.kill(self.pid, signal.SIGTERM)
