"""Where names and lines come from."""

import lzma
import os
import re
import shutil
import string
import subprocess
import sys

import pytest
from numpy import base_repr

import pyunwind
from pyunwind.target.symbols.demangling import demangle
from tests.native.files import addresses_in
from tests.native.programs import CHAIN, FOLDER, holds_chain, names, program, waiting_stack
from tests.support.build import compile_c
from tests.support.limits import cap
from tests.support.workloads import PATIENCE_SECONDS, ROOT, Workload


def run(*words):
    subprocess.run([str(word) for word in words], check=True)


def stack_of(*command):
    with Workload(command) as workload:
        return waiting_stack(workload.pid)


@pytest.fixture
def stripped(tmp_path):
    run("strip", program("waiter"), "-o", tmp_path / "stripped")
    return tmp_path / "stripped"


@pytest.mark.parametrize("flag", ["-gdwarf-2", "-gdwarf-4", "-gdwarf-5", "-gdwarf64", "-gz"])
def test_frames_have_the_lines_of_their_calls(flag):
    source = (FOLDER / "waiter.c").read_text().splitlines()
    marked = {match[1]: number for number, line in enumerate(source, 1) if (match := re.search(r"/\* in (\w+)", line))}
    frames = [frame for frame in stack_of(program("waiter", flag)).frames if frame.name in CHAIN]
    assert {frame.name: frame.line for frame in frames} == marked
    assert {frame.file for frame in frames} == {str(FOLDER / "waiter.c")}


def test_a_function_without_a_symbol_is_named_by_its_start(stripped):
    starts = addresses_in(program("waiter"))
    assert holds_chain(stack_of(stripped), [f"stripped+{starts[name]:#x}" for name in CHAIN])


def test_a_symbol_without_a_size_does_not_name_the_functions_after_it():
    """In musl the sizeless `memset` comes just before the code that starts a thread, which has no symbol."""
    with Workload([program("threaded", compiler="musl-gcc")]) as workload, pyunwind.attach(workload.pid) as process:
        stack = waiting_stack(max(process.target.thread_ids().keys() - {workload.pid}), process)
    assert stack.complete and names(stack)[-3] == "in_thread"
    assert re.fullmatch(r"libc\.so\+0x\w+|__clone", names(stack)[-1])


def test_names_come_from_mini_debug_info(stripped, tmp_path):
    run("objcopy", "--only-keep-debug", program("waiter"), tmp_path / "mini")
    (tmp_path / "mini.xz").write_bytes(lzma.compress((tmp_path / "mini").read_bytes()))
    run("objcopy", f"--add-section=.gnu_debugdata={tmp_path / 'mini.xz'}", stripped)
    assert holds_chain(stack_of(stripped))


@pytest.mark.parametrize("is_same_build", [True, False])
def test_a_linked_debug_file_counts_only_if_it_is_of_the_same_build(stripped, tmp_path, is_same_build):
    original = program("waiter") if is_same_build else program("waiter", "-O1")
    run("objcopy", "--only-keep-debug", original, tmp_path / "waiter.debug")
    run("objcopy", f"--add-gnu-debuglink={tmp_path / 'waiter.debug'}", stripped)
    stack = stack_of(stripped)
    assert stack.complete and holds_chain(stack) == is_same_build


def test_a_compressed_debug_file_is_found_by_build_id_inside_the_root(tmp_path):
    original = program("waiter", "-static", "-Wl,--build-id=0xabcdef12")
    folder = tmp_path / "usr/lib/debug/.build-id/ab"
    folder.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", original, tmp_path / "elsewhere")
    os.symlink("/../elsewhere", folder / "cdef12.debug")
    run("strip", original, "-o", tmp_path / "waiter")
    stack = stack_of("unshare", "--map-root-user", f"--root={tmp_path}", "/waiter")
    assert holds_chain(stack)
    assert all(frame.line for frame in stack.frames if frame.name in CHAIN)


def test_symbols_are_looked_up_by_name(tmp_path):
    path = shutil.copy(program("waiter", "-rdynamic", "-Wl,--hash-style=sysv"), tmp_path)
    with Workload([path]) as workload, pyunwind.attach(workload.pid) as process:
        modules, expected = process.unwinder.modules, addresses_in(path)
        module = modules.exporting("outer")
        assert (module.path, modules.exporting("inner"), modules.exporting("qsort").name) == (path, None, "libc.so.6")
        found = [module.lookup(name, others=["inne", *CHAIN]) - module.bias for name in CHAIN]
        assert found == [expected[name] for name in CHAIN]
        assert module.lookup("inne") is None
        assert module.lookup("nner") is None


@pytest.mark.parametrize(
    ("symbol", "name", "signature"),
    [
        ("_ZN2os5sleepEP6Threadlb", "os::sleep", "(Thread*, long, bool)"),
        ("_ZNK3Foo3barEv.cold", "Foo::bar", "() const"),
        ("_ZN12_GLOBAL__N_13runEPv.isra.0", "(anonymous namespace)::run", "(void*)"),
        ("_Z3maxIiET_S0_S0_", "max<int>", "(int, int)"),
        ("_Z5firstIiERKT_PS1_", "first<int>", "(int const*)"),
        ("_ZN3FooclEi", "Foo::operator()", "(int)"),
        ("_ZlsR3Fooi", "operator<<", "(Foo&, int)"),
        ("_ZN3FooltERKS_", "Foo::operator<", "(Foo const&)"),
        ("_Znwm", "operator new", "(unsigned long)"),
        ("_ZNK3FoocvPKcEv", "Foo::operator char const*", "() const"),
        ("_Z4callPFviE", "call", "(void (*)(int))"),
        ("_ZZNK3Foo3runEvENKUliE_clEi", "Foo::run() const::'lambda'(int)::operator()", "(int) const"),
        ("_ZThn8_N3Foo3runEv", "Foo::run", "()"),
        ("_ZN4core3ptr13drop_in_place17h0123456789abcdefE", "core::ptr::drop_in_place", ""),
        ("_ZN29_$LT$a..B$u20$as$u20$c..D$GT$3run17h0123456789abcdefE", "<a::B as c::D>::run", ""),
        ("_RNvCs1234_7mycrate3foo", "mycrate::foo", ""),
        ("read@@GLIBC_2.2.5", "read", ""),
        ("helper.part.0.cold", "helper", ""),
        ("main.main", "main.main", ""),
        ("_ZN7$ud800$17h0123456789abcdefE", "$ud800$", ""),
        ("_Zbroken", "_Zbroken", ""),
    ],
)
def test_demangling_gives_a_bare_name_and_a_signature(symbol, name, signature):
    assert demangle(symbol) == (name, signature)


def doubling_types(levels):
    """f(A, B<A, A>, B<B<A, A>, B<A, A>>, ...), where each level refers twice to the one before."""
    return "_Z1f1A1BIS_S_E" + "".join("S0_IS{0}_S{0}_E".format(base_repr(level, 36)) for level in range(1, levels))


def doubling_tuples(levels):
    """Rust's f::<(), ((), ()), ...>. A reference is an offset less one, in base 62."""
    digits = string.digits + string.ascii_letters
    text, last = "INvC1a1fu", 8
    for _ in range(levels):
        reference = f"B{digits[(last - 1) // 62]}{digits[(last - 1) % 62]}_"
        text, last = f"{text}T{reference}{reference}E", len(text)
    return f"_R{text}E"


def repeating_packs(levels):
    """Each level prints the one inside it once for each of 30 arguments."""
    return f"_Z1fIJ{'i' * 30}EEv{'DpFT_' * levels}i{'E' * levels}"


@pytest.mark.parametrize(
    ("grow", "start", "levels"),
    [
        (doubling_types, "f(A, B<A, A>, B<B<A, A>, B<A", 60),
        (doubling_tuples, "a::f::<(), ((), ()), (((), ()), (", 60),
        (repeating_packs, "f<int, int", 9),
    ],
)
def test_a_name_that_would_fill_all_memory_stays_mangled(grow, start, levels):
    assert "".join(demangle(grow(2))).startswith(start)
    code = f"from {demangle.__module__} import demangle; print(demangle({grow(levels)!r})[0])"
    assert subprocess.check_output(
        [sys.executable, "-c", code], cwd=ROOT, preexec_fn=cap, timeout=PATIENCE_SECONDS, text=True
    ).strip() == grow(levels)


def test_a_name_with_many_references_is_demangled_even_after_one_that_was_too_large():
    demangle(doubling_types(60))
    classes = [f"C{number:02}" for number in range(30)]
    references = ["S_", *(f"S{base_repr(number, 36)}_" for number in range(29))]
    assert demangle(f"_Z1f3{'3'.join(classes)}{''.join(references)}") == ("f", f"({', '.join(classes * 2)})")


def test_an_interrupt_while_naming_reaches_the_caller_and_loses_no_frame(monkeypatch):
    interrupts = [KeyboardInterrupt()]

    def interrupted_once(symbol):
        if interrupts:
            raise interrupts.pop()
        return demangle(symbol)

    monkeypatch.setattr("pyunwind.target.module.demangle", interrupted_once)
    with Workload([program("waiter")]) as workload, pyunwind.attach(workload.pid) as process:
        with pytest.raises(KeyboardInterrupt):
            waiting_stack(workload.pid, process)
        assert holds_chain(waiting_stack(workload.pid, process))


def test_two_calls_in_one_function_each_have_their_own_line(tmp_path):
    source = tmp_path / "twice.c"
    lines = [
        "#include <stdio.h>",
        "void down(int depth) {",
        "if (depth == 2) down(1);",
        "else if (depth) down(0);",
        'else { puts("ready"); fflush(stdout); getchar(); }',
        "}",
        "int main(void) { down(2); }",
    ]
    source.write_text("\n".join(lines))
    frames = [frame for frame in stack_of(compile_c(source, "-O0")).frames if frame.name == "down"]
    assert [(frame.file, frame.line) for frame in frames] == [(str(source), line) for line in (5, 4, 3)]
