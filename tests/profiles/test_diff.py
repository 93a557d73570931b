import pytest

from pyunwind import Error
from tests.profiles.model import Call, Sample, build, stack_of


def changes(before, after):
    return {(row.name, row.place): row[1:5] for row in build(before).diff(build(after)).functions()}


def test_shares_are_compared_so_a_longer_run_changes_nothing():
    before = [Sample(stack_of("main;a"), 3), Sample(stack_of("main;b"), 1)]
    after = [Sample(stack_of("main;a"), 750), Sample(stack_of("main;c"), 250)]
    assert changes(before, after) == {
        ("b", ""): (0.25, 0, 0.25, 0),
        ("c", ""): (0, 0.25, 0, 0.25),
        ("a", ""): (0.75, 0.75, 0.75, 0.75),
        ("main", ""): (0, 0, 1, 1),
    }


@pytest.mark.parametrize(
    ("before", "after", "stable"),
    [
        ("A$$Lambda$14/0x0000000800c03000.run", "A$$Lambda/0x00007f1c2c001a08.run", "A$$Lambda.run"),
        ("A$$Lambda$1/1831932724.run", "A$$Lambda$27.0x00007f1c2c001a08.run", "A$$Lambda.run"),
        ("LambdaForm$MH/1831932724.invoke", "LambdaForm$MH+0x0000000800c0c400.invoke", "LambdaForm$MH.invoke"),
        ("p.Hidden/0x0000000800c0c400.call", "p.Hidden/0x00007f1c2c001a08.call", "p.Hidden.call"),
        ("jdk.proxy1.$Proxy12.get", "jdk.proxy2.$Proxy7.get", "jdk.proxy.$Proxy.get"),
    ],
)
def test_names_that_the_jvm_makes_up_are_equal_between_runs(before, after, stable):
    assert changes([Sample(stack_of(before))], [Sample(stack_of(after))]) == {(stable, ""): (1, 1, 1, 1)}


@pytest.mark.parametrize(
    ("before", "after"), [("A.lambda$main$0", "A.lambda$main$1"), ("libc.so.6+0x10000000", "libc.so.6+0x20000000")]
)
def test_other_numbered_names_stay_apart(before, after):
    assert len(changes([Sample(stack_of(before))], [Sample(stack_of(after))])) == 2


def test_a_function_that_moved_is_the_same_but_namesakes_are_not():
    def run(folder, line):
        calls = [Call("main", module=f"/bin/{folder}"), *(Call("get", file=f"/{folder}/{n}.js") for n in "ab")]
        return [Sample((calls[0], call._replace(start_line=line))) for call in calls[1:]]

    half = (0.5, 0.5, 0.5, 0.5)
    assert changes(run("v1", 3), run("v2", 8)) == {
        ("get", "a.js"): half,
        ("get", "b.js"): half,
        ("main", ""): (0, 0, 1, 1),
    }


def test_an_empty_profile_or_one_of_another_unit_is_refused():
    samples = [Sample(stack_of("main"))]
    with pytest.raises(Error, match="second profile has no samples"):
        build(samples).diff(build([]))
    with pytest.raises(Error, match="samples and the other bytes"):
        build(samples).diff(build(samples, "alloc"))
