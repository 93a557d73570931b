"""Every instruction of a native program, against a shadow stack."""

import pytest

from tests.native.programs import NO_TABLES, program
from tests.native.stepping import step_program

ALWAYS_SEEN = {"main", "on_inner_signal", "in_thread", "compare", "grows_and_realigns", "never_returns"}


@pytest.mark.parametrize(
    "flags",
    [[], ["-O0", "-Wl,-z,now"], ["-static", "-fno-omit-frame-pointer"], [*NO_TABLES, "-gz"]],
    ids=["optimised", "unoptimised", "static", "compressed_debug_frame"],
)
def test_every_stack_is_right_and_whole(flags):
    tally = step_program(program("shapes", *flags))
    assert tally.steps > 5000 and tally.names >= ALWAYS_SEEN
    assert tally.wrong == []
    assert not tally.incomplete
    assert not [name for name, _ in tally.incomplete_when_blocked if name in ("grows", "realigns", "large", "main")]


@pytest.mark.parametrize(
    ("compiler", "flags"), [("musl-gcc", []), ("musl-gcc", ["-static"]), ("gcc", [*NO_TABLES, "-g0"])]
)
def test_code_without_tables_is_never_wrong_and_nearly_always_whole(compiler, flags):
    tally = step_program(program("shapes", *flags, compiler=compiler))
    assert tally.steps > 3000 and tally.names >= ALWAYS_SEEN
    assert tally.wrong == []
    assert tally.incomplete.total() < tally.steps / 100
