"""Runs a headless Firefox, with no network, on a page that stops inside known JS functions."""

import contextlib
import os
import subprocess
from itertools import pairwise
from pathlib import Path

from tests.support.runtimes import installed
from tests.support.workloads import OFFLINE, Workload

PAGE = """<script>
function innermost() {
  dump("ready\\n");
  for (;;);
}
function outermost() { innermost(); }
setTimeout(outermost, 0);
</script>"""
PREFERENCES = {"browser.dom.window.dump.enabled": "true", "dom.max_script_run_time": "0"}
NO_JIT = {f"javascript.options.{tier}": "false" for tier in ("blinterp", "baselinejit", "ion")}
JS_ENTRIES = {"MOZ_PROFILER_STARTUP": "1", "MOZ_PROFILER_STARTUP_FEATURES": "js,nostacksampling"}


@contextlib.contextmanager
def firefox(folder, preferences=None, environment=None, page=PAGE):
    (folder / "page.html").write_text(page)
    (folder / "profile").mkdir()
    lines = [f'user_pref("{name}", {value});' for name, value in (PREFERENCES | (preferences or {})).items()]
    (folder / "profile" / "user.js").write_text("\n".join(lines))
    options = ["--headless", "--profile", folder / "profile", (folder / "page.html").as_uri()]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **(environment or {})}
    with Workload(
        [*OFFLINE, installed("firefox-esr"), *options], env=environment, stderr=subprocess.DEVNULL
    ) as browser:
        yield browser


def page_process(browser):
    """The pid of the content process that runs the page."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            head, _, tail = stat.read_bytes().rpartition(b") ")
            if int(tail.split()[3]) == browser.pid and head.endswith(b"(file:// Content"):
                return int(stat.parent.name)
    raise LookupError("no process shows the page")


def check_page(stack):
    """The page's thread, with JS entries on. What is known of it comes from the page and from Gecko's source."""
    assert stack.complete
    pseudo = [frame for frame in stack.frames if frame.kind != "native"]
    scripts = [frame for frame in pseudo if frame.language == "js"]
    assert [frame.name for frame in scripts] == ["innermost", "outermost"]
    assert all(frame.file.endswith("/page.html") and frame.kind == "interpreted" for frame in scripts)
    labels = [(frame.name, frame.category) for frame in pseudo if frame.kind == "label"]
    assert labels[:2] == [("js::RunScript", "JS"), ("setTimeout handler", "JS")]
    assert labels[-1] == ("XRE_InitChildProcess", "Other")
    assert all(younger.sp <= older.sp for younger, older in pairwise(stack.frames))
    assert stack.frames[-1].name == "_start" and stack.frames[0].module == "libxul.so"


def is_spinning(stack):
    """`dump` is a binding, with a label of its own, and may not have returned yet."""
    pseudo = [frame.name for frame in stack.frames if frame.kind != "native"]
    return pseudo[:1] == ["innermost"] and stack.frames[0].module == "libxul.so" and stack
