"""Starts a program for a test, talks to it by lines, and always ends it."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OFFLINE = ["unshare", "--map-root-user", "--net"]
"""Before a command, gives it an empty network."""
PATIENCE_SECONDS = 120
"""Only a failing test waits this long, so it can allow for a loaded machine."""


class Workload:
    """`with Workload(command) as workload:` returns once the program has printed a line that starts with `ready`.

    Pass `ready=None` not to wait. Other keywords go to Popen. The program and its children are killed on exit.
    """

    def __init__(self, command, ready="ready", **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True, **options}
        self.popen = subprocess.Popen([str(word) for word in command], bufsize=0, **options)
        self.pid = self.popen.pid
        self._unread = b""
        try:
            self.ready_line = self.expect(ready) if ready else None
        except BaseException:
            self.end()
            raise

    def read_line(self, timeout=PATIENCE_SECONDS):
        deadline = time.monotonic() + timeout
        while b"\n" not in self._unread:
            poller = select.poll()
            poller.register(self.popen.stdout, select.POLLIN)
            if not poller.poll(max(0, deadline - time.monotonic()) * 1000):
                raise TimeoutError(f"{self.popen.args} printed no line in {timeout} s")
            data = os.read(self.popen.stdout.fileno(), 65536)
            if not data:
                raise EOFError(f"{self.popen.args} closed its output")
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode()

    def expect(self, prefix, timeout=PATIENCE_SECONDS):
        """The next line that starts with `prefix`."""
        while not (line := self.read_line(timeout)).startswith(prefix):
            pass
        return line

    def send(self, line=""):
        self.popen.stdin.write(f"{line}\n".encode())

    def end(self):
        # Once it is reaped, its pid may be another process's.
        if self.popen.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.popen.kill()
        with self.popen:
            pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end()


def wait_until(condition, timeout=PATIENCE_SECONDS):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {timeout} s")
        time.sleep(0.01)
    return value


def main_thread(process):
    """It is not always the first by id, since ids wrap around."""
    return next(thread for thread in process.threads() if thread.tid == process.pid)


def pyunwind_command(*words):
    return [sys.executable, "-m", "pyunwind", *map(str, words)]


def run_pyunwind(*words, status=0, prefix=(), **options):
    """Run the command line, check its exit status, and return the finished process with its output as text."""
    options = {"capture_output": True, "text": True, "timeout": PATIENCE_SECONDS, "cwd": ROOT, **options}
    done = subprocess.run([*prefix, *pyunwind_command(*words)], **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in (done.stderr or "")
    return done
