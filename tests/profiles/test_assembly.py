import subprocess
import sys

import numpy as np

from pyunwind import Profile, Reason
from pyunwind.tables import REASONS, Calls, Frames, Functions, Metadata, Samples, Stacks, Thread

THREADS = [Thread(1, 1, "main")]


def test_incomplete_and_empty_stacks_show_under_a_root_that_says_so(tmp_path):
    calls = Calls(Functions.of(["main", "work"]), Frames.of([0, 1]), Stacks.of([-1, 0], [0, 1]))
    reasons = [Reason.ROOT, Reason.TRUNCATED, Reason.NOT_CAPTURED, Reason.ROOT]
    samples = Samples.of([1, 1, -1, -1], weight=[1, 2, 3, 4])
    profile = Profile.from_columns(calls, THREADS, samples, Metadata(), np.array([REASONS.index(r) for r in reasons]))
    profile.save(tmp_path / "out.collapsed")
    assert (tmp_path / "out.collapsed").read_text().splitlines() == [
        "[incomplete: not_captured] 3",
        "[incomplete: truncated];main;work 2",
        "[no frames] 4",
        "main;work 1",
    ]


def test_repeated_functions_are_one_but_overloads_stay_apart():
    functions = Functions.of(["get", "get", "get"], signature=["(I)V", "(I)V", "(J)V"])
    calls = Calls(functions, Frames.of([0, 1, 2]), Stacks.of([-1, 0, -1], [0, 1, 2]))
    profile = Profile.from_columns(calls, THREADS, Samples.of([0, 1, 2]), Metadata())
    assert [(row.signature, row.self, row.total) for row in profile.functions()] == [("(I)V", 2, 2), ("(J)V", 1, 1)]


def test_importing_the_package_and_checking_an_output_leave_numpy_unloaded(tmp_path):
    script = "import sys, pyunwind.formats as f; f.check_output(sys.argv[1]); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "out.html"]).returncode == 0
