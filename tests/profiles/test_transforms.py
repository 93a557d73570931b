import pytest
from hypothesis import given, settings

from pyunwind import Error, Kind
from pyunwind.errors import UsageError
from tests.profiles import model
from tests.profiles.model import CALLS, Call, Sample, build, paths, stack_of


def of_lines(*lines):
    return build([Sample(stack_of(line)) for line in lines])


def lines(profile):
    return {";".join(path): weight for path, weight in paths(profile).items()}


@settings(max_examples=300)
@given(model.cpu_samples, model.step_lists)
def test_any_chain_of_transforms_agrees_with_a_loop_over_the_samples(samples, steps):
    profile, rows = model.transformed(build(samples), steps), model.expected(samples, steps)
    assert paths(profile) == model.expected_paths(rows)
    assert profile.categories() == model.expected_categories(rows)
    assert profile.samples.index.tolist() == list(rows)
    functions = profile.functions()
    assert model.totals((f.name, f.self) for f in functions) == model.totals((n[-1], w) for n, _, w in rows.values())
    assert {f.name: f.total for f in functions} == model.totals((f, w) for n, _, w in rows.values() for f in set(n))


@settings(max_examples=120)
@given(model.cpu_samples, model.conserving_steps)
def test_reshaping_conserves_weight_and_categories(samples, step):
    before = build(samples)
    after = model.transformed(before, [step])
    assert after.total == sum(paths(after).values()) == sum(sample.weight for sample in samples)
    assert after.categories() == before.categories()


def test_detach_cuts_at_the_youngest_call_and_leaves_other_samples_alone():
    profile = of_lines("main;spin;a;spin;task", "main;b;spin;task", "main;b", "main;spin")
    assert lines(profile.detach("spin")) == {"spin;task": 2, "main;b": 1, "spin": 1}
    assert lines(profile)["main;spin"] == 1


def test_siblings_and_runs_of_generated_code_are_one_node_unless_kept():
    script, first, second = CALLS[6], CALLS[8], CALLS[9]
    profile = build([Sample((script, first, second)), Sample((script, second)), Sample((CALLS[0], first))])
    assert lines(profile) == {"loop;(generated code)": 2, "main;(generated code)": 1}
    assert lines(profile.generated("merge")) == {"loop": 2, "main;(generated code)": 1}
    assert lines(profile.generated("keep")) == {"loop;0x1000;0x2000": 1, "loop;0x2000": 1, "main;0x1000": 1}


def test_shared_code_counts_for_the_compiler_that_calls_it():
    categories = {"compile": "JIT compiler", "iterate": "JVM", "malloc": "native", "fault": "kernel", "run": "Java"}
    stacks = {"compile;iterate": 1, "compile;iterate;malloc": 2, "compile;fault": 4, "compile;run;iterate": 8}
    samples = [Sample([Call(n, category=categories[n]) for n in s.split(";")], weight) for s, weight in stacks.items()]
    assert build(samples).categories() == {"JIT compiler": 3, "kernel": 4, "JVM": 8}


def test_native_code_counts_for_the_label_that_it_runs_under():
    label, native, java = Call("query", category="Storage", kind=Kind.LABEL), CALLS[1], CALLS[4]
    samples = [Sample((label, native, native)), Sample((label, java, native), 2), Sample((native,), 4)]
    assert build(samples).categories() == {"Storage": 1, "native": 6}


def test_keeping_one_language_keeps_the_mark_of_an_incomplete_stack():
    profile = build([Sample((Call("[incomplete: truncated]"), CALLS[0], CALLS[4]))])
    assert lines(profile.language("java")) == {"[incomplete: truncated];A.run": 1}


def test_a_star_matches_any_text_unless_a_function_has_that_very_name():
    profile = of_lines("operator*", "operator[]", "op.get[0]", "top")
    assert lines(profile.drop("operator*")).keys() == {"operator[]", "op.get[0]", "top"}
    assert lines(profile.drop("op*[*]")).keys() == {"operator*", "top"}


def test_a_label_is_found_without_its_details():
    label, native = Call("Spin nsThread::Shutdown", kind=Kind.LABEL), Call("Spin (anonymous)")
    assert lines(build([Sample((label,)), Sample((native,))]).drop("Spin")) == {native.name: 1}


def test_lines_of_one_function_are_told_apart():
    rows = build([Sample((CALLS[4], CALLS[5]), 3), Sample((CALLS[4],), 2)]).lines()
    assert [(row.file, row.line, row.self, row.total) for row in rows] == [("A.java", 4, 3, 3), ("A.java", 3, 2, 5)]


def test_a_stack_of_a_hundred_thousand_frames_is_reshaped_whole():
    profile = build([Sample(stack_of("a;b") * 50_000)])
    assert len(profile.invert().tree()) == 100_000
    assert lines(profile.collapse_recursion("a")) == {"a;b": 1}


@pytest.mark.parametrize(
    ("method", "name", "hint"),
    [
        ("focus", "HashMap.get", "did you mean 'java.util.HashMap.get'?"),
        ("detach", "runEvntLoop", "did you mean 'runEventLoop'?"),
        ("merge", "zzz", "* matches any text"),
        ("collapse_library", "libjmv.so", "did you mean 'libjvm.so'"),
        ("threads", "wroker", "did you mean 'worker'?"),
        ("language", "python", "it has java, js, native"),
    ],
)
def test_a_name_that_matches_nothing_is_an_error_with_near_matches(method, name, hint):
    with pytest.raises(Error) as caught:
        getattr(of_lines("runEventLoop;java.util.HashMap.get;java.util.TreeSet.add"), method)(name)
    assert hint in str(caught.value)


@pytest.mark.parametrize("step", [("range", 2, 1), ("range", float("nan")), ("summary", "freed"), ("generated", "x")])
def test_a_transform_that_makes_no_sense_is_refused(step):
    with pytest.raises(UsageError):
        model.transformed(of_lines("main"), [step])
