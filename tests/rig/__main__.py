import argparse
import re
import shlex
import sys

from tests.rig import cross, guest, image
from tests.support.runtimes import JDKS, locked


def whole_proof(steps):
    """The live tests, then the stepping harness on each JDK, and with signed return addresses."""
    stepping = f"python -m tests.stepping --steps {steps} --jdk"
    commands = [
        "python -m pytest -q tests/aarch64/test_live.py tests/test_host_architecture.py",
        *(f"{stepping} {version}" for version in JDKS),
    ]
    commands.append(f"{stepping} 25 -- -XX:UseBranchProtection=pac-ret")
    return "".join(f"echo '== {command}'; {command} || status=1\n" for command in commands) + "exit ${status:-0}"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.rig", description=sys.modules[__package__].__doc__)
    parser.add_argument("--cpu", choices=guest.CPUS, default="max", help="plain has no pointer authentication")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--steps", type=int, default=200_000, help="for each JDK, when no command is given")
    parser.add_argument("command", nargs="*", help="after --: what to run in the guest instead of the whole proof")
    options = parser.parse_args()
    command = shlex.join(options.command) or whole_proof(options.steps)
    with locked(image.FOLDER / "image.lock"):
        image.build()
    with locked(cross.WORK / "lock"):
        cross.stage(JDKS if re.search("stepping|aarch64", command) else ())
        return guest.run(command, options.cpu, options.cores)


sys.exit(main())
