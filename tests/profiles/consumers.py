"""The real programs that read our files. Browsers and pq call out by default, so they get an empty network."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import cache

from tests.profiles.model import totals
from tests.support import runtimes
from tests.support.workloads import OFFLINE

NPM_PACKAGES = {"@firefox-devtools/profiler-cli": "0.10.0", "speedscope": "1.25.0"}


@cache
def npm_package(name):
    prefix = runtimes.HOME / "npm" / f"{os.path.basename(name)}-{NPM_PACKAGES[name]}"
    if not (prefix / "node_modules" / name).exists():
        install = ["install", "--silent", "--ignore-scripts", "--prefix", prefix, f"{name}@{NPM_PACKAGES[name]}"]
        subprocess.run([runtimes.installed("npm"), *install], check=True)
    return prefix / "node_modules" / name


class Pq:
    """The Firefox Profiler's command line."""

    def __init__(self, folder):
        script = npm_package("@firefox-devtools/profiler-cli") / "dist" / "profiler-cli.js"
        self.command = [*OFFLINE, runtimes.node(24), script]
        self.environment = {**os.environ, "PROFILER_CLI_SESSION_DIR": folder, "PROFILER_CLI_NO_SYMBOLICATE": "1"}

    def run(self, *words):
        # Node cuts a long output short when it exits while a pipe is full.
        with tempfile.TemporaryFile() as output:
            subprocess.run(
                [*self.command, *words, "--session", "test"],
                env=self.environment,
                stdout=output,
                check=True,
                timeout=120,
            )
            output.seek(0)
            return output.read()

    def load(self, path):
        """pq gives its daemon half a second to start. On a busy machine it fails, and the daemon goes on starting."""
        deadline, words = time.monotonic() + 120, ("load", path)
        while True:
            try:
                return self.run(*words)
            except subprocess.CalledProcessError:
                if time.monotonic() > deadline:
                    raise
                words = ("status",)

    def samples(self, view, threads, *options):
        handles = ",".join(f"t-{index}" for index in threads)
        return json.loads(self.run("thread", view, "--thread", handles, "--include-idle", "--json", *options))

    def paths(self, threads, *options):
        root = self.samples("samples-top-down", threads, "--max-lines", "1000000", *options)["regularCallTree"]
        found, pending = [], [((), root)]
        while pending:
            path, node = pending.pop()
            assert "childrenTruncated" not in node
            found.append((path, abs(node["selfSamples"])))
            pending += [((*path, child["name"]), child) for child in node["children"]]
        return totals(found)

    def categories(self, threads, *options):
        breakdown = self.samples("samples", threads, *options)["categoryBreakdown"]
        return totals((entry["name"], abs(entry["samples"])) for entry in breakdown["categories"])


@contextmanager
def pq(path):
    with tempfile.TemporaryDirectory() as folder:
        session = Pq(folder)
        try:
            session.load(path)
            yield session
        finally:
            session.run("stop")


def pprof(*words):
    return subprocess.run(
        [runtimes.installed("go"), "tool", "pprof", *words], check=True, capture_output=True, text=True
    ).stdout
