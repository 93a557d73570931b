import argparse
import sys

from tests.stepping import jvm
from tests.stepping.recorders import Situations
from tests.stepping.report import Report

PROGRESS_STEPS = 50_000


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.stepping", description=sys.modules[__package__].__doc__)
    parser.add_argument("--jdk", type=int, required=True)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument(
        "--workload", action="append", default=[], help="a class of tests/stepping/java, or Class.method"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--program", action="store_true", help="FLAGS are a whole java command line, to step instead")
    parser.add_argument("--save", metavar="SNAPSHOT", help="keep one register set for each distinct situation")
    parser.add_argument("--show", type=int, default=20, help="how many distinct faults to describe")
    parser.add_argument("flags", nargs="*", metavar="FLAGS", help="for the JVM, after --")
    return parser.parse_args()


def main():
    options = parse_arguments()
    report = Report(lambda text: len(report.descriptions) <= options.show and print(text, end="\n\n", flush=True))
    try:
        if options.program:
            jvm.step_program(options.jdk, report, options.flags, options.steps, options.seed)
        else:
            with jvm.driven(options.jdk, report, options.workload, options.flags, options.seed) as stepper:
                situations = options.save and Situations(stepper)
                for goal in range(PROGRESS_STEPS, options.steps, PROGRESS_STEPS):
                    stepper.step_marked_calls(goal)
                    print(report.totals(), file=sys.stderr)
                stepper.step_marked_calls(options.steps)
                if situations:
                    situations.writer.save(options.save)
    finally:
        print(report.summary())
    return bool(report.wrong or report.incomplete)


sys.exit(main())
