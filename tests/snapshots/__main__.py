"""Records the snapshots again: `python -m tests.snapshots [PATTERN]...`, with patterns like 'x86_64/jdk17-*'."""

import argparse
import platform
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from tests.snapshots.fixtures import FOLDER, check_replay, recorders

parser = argparse.ArgumentParser(prog="python -m tests.snapshots", description=__doc__)
parser.add_argument("patterns", nargs="*", default=[f"{platform.machine()}/*"], metavar="PATTERN")
patterns = parser.parse_args().patterns
known = recorders()
chosen = sorted(name for name in known if any(fnmatch(name, pattern) for pattern in patterns))
if not chosen:
    parser.error(f"nothing matches; the snapshots are {', '.join(sorted(known))}")

for name in chosen:
    # The old file stays until the new one is known to replay.
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        fresh, path = Path(scratch) / "fresh.snapshot", FOLDER / f"{name}.snapshot"
        known[name](fresh)
        count = check_replay(fresh)
        path.parent.mkdir(exist_ok=True)
        fresh.replace(path)
    print(f"{name}: {count} register sets, {path.stat().st_size // 1024} KB", flush=True)
