"""Records a JVM that loads and unloads classes without end, and checks every name and the recorder's size.

python -m tests.hotspot.endurance [MINUTES]
"""

import sys
import tempfile
from pathlib import Path

from pyunwind.recorder import Recorder
from tests.hotspot.churn import check_victims, churning
from tests.support.procfs import status_field

PERIOD_SECONDS = 60


def resident_megabytes():
    return int(status_field("self", "VmRSS")) / 1024


def main(minutes=20):
    with churning(17) as workload, Recorder(workload.pid) as recorder, tempfile.TemporaryDirectory() as folder:
        for minute in range(1, minutes + 1):
            assert not recorder.wait(PERIOD_SECONDS)
            recorder.take().save(path := Path(folder, "period.collapsed"))
            classes = len(check_victims(path.read_text()))
            print(f"minute {minute}: {classes} classes, {recorder.counts()}, {resident_megabytes():.1f} MB", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
