"""Leaks of known size are charged to the right function, in C, C++, Java and JavaScript."""

import math
import os

import pytest

from tests.allocations.recording import EACH, HERE, allocator_library, leaks, leaks_program, record_allocations, totals
from tests.support.build import compile_c, java_command
from tests.support.runtimes import node

ALLOCATORS = ["libc", "jemalloc", "tcmalloc_minimal", "mimalloc"]
DEFLATE_STATE_BYTES = (1 << 17) + (1 << 17)
"""zlib's manual: 1 << (windowBits + 2) plus 1 << (memLevel + 9), and a few kilobytes."""


def sampled(size, interval):
    """Six standard deviations of a Poisson count."""
    return pytest.approx(size, abs=6 * math.sqrt(size * interval))


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_every_allocator_call_is_counted_to_the_byte(tmp_path, allocator):
    environment = {**os.environ, "LD_PRELOAD": allocator_library(allocator)} if allocator != "libc" else None
    profile, stats = record_allocations(tmp_path, [leaks_program(), "each"], env=environment)
    assert leaks(profile) == EACH
    assert {row.name: row.self for row in profile.functions() if row.name in EACH} == EACH
    assert not {"tidy", "make"} & totals(profile).keys()
    assert totals(profile.summary("allocated"))["tidy"] == 4 * sum(2100 + i % 1000 for i in range(2000))
    assert totals(profile.summary("freed"))["make"] == totals(profile.summary("free-sites"))["release"] == 900
    assert (stats["lost"], stats["incomplete"]) == (0, 0)


def test_sampling_is_unbiased_for_every_size(tmp_path):
    interval = 32768
    profile, stats = record_allocations(tmp_path, [leaks_program(), "sizes"], interval)
    assert leaks(profile) == dict.fromkeys(["leak_small", "leak_medium", "leak_large"], sampled(40e6, interval))
    assert "tidy" not in totals(profile)
    assert totals(profile.summary("allocated"))["tidy"] == sampled(2 * 100_000 * 2599.5, interval)
    assert stats["samples"] < 50_000


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_new_and_delete_are_seen(tmp_path, allocator):
    flags = ["-Wl,--no-as-needed", allocator_library(allocator)] if allocator != "libc" else []
    profile, _ = record_allocations(tmp_path, [compile_c(HERE / "operators.cc", "-std=c++17", *flags, compiler="g++")])
    assert leaks(profile) == {"leak_new": 3548} | ({"leak_mallocx": 4000} if allocator == "jemalloc" else {})
    assert "tidy" not in totals(profile)
    assert totals(profile.summary("allocated"))["tidy"] == 3348 + 100 * (allocator == "jemalloc")


@pytest.mark.parametrize("version", [8, 17, 25])
def test_a_java_leak_names_its_method(tmp_path, version):
    interval = 16384
    profile, stats = record_allocations(tmp_path, java_command(HERE / "Leaks.java", version=version), interval)
    retained = totals(profile)
    assert retained["Leaks.leakBuffers"] == sampled(40e6, interval)
    assert retained["Leaks.leakDeflaters"] == sampled(200 * DEFLATE_STATE_BYTES, interval)
    assert totals(profile.summary("allocated"))["Leaks.tidy"] == sampled(200 * DEFLATE_STATE_BYTES, interval)
    # The JVM keeps a few small things of its own when it finds a method hot.
    assert retained.get("Leaks.tidy", 0) < DEFLATE_STATE_BYTES
    assert stats["lost"] == 0


@pytest.mark.parametrize("version", [20, 24])
def test_a_javascript_leak_names_its_function(tmp_path, version):
    interval = 16384
    profile, _ = record_allocations(tmp_path, [node(version), "--expose-gc", HERE / "leaks.js"], interval)
    assert totals(profile)["leakBuffers"] == sampled(40e6, interval)
    assert totals(profile.summary("allocated"))["tidy"] == sampled(40e6, interval)
    assert totals(profile).get("tidy", 0) < 400_000
