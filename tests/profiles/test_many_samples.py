"""Profiles that are too large to be summed in one slice, or indexed within the processor's cache."""

from collections import Counter

import numpy as np

from pyunwind import Profile
from pyunwind.tables import Calls, Frames, Functions, Metadata, Samples, Stacks, Thread

COUNT = 150_001
NAMES = ["a", "b", "c"]
THREADS = [Thread(1, 1, "one"), Thread(2, 2, "of another process")]


def test_retained_bytes_are_those_of_a_plain_replay():
    random = np.random.default_rng(1)
    stack, thread, block = (random.integers(0, high, COUNT).tolist() for high in (len(NAMES), len(THREADS), 30_000))
    live, weights = {}, []
    for row, key in enumerate(zip(thread, block, strict=True)):
        weights.append(-weights[live.pop(key)] if key in live else 1 + live.setdefault(key, row) % 100)
    samples = Samples.of(stack, np.arange(COUNT), thread, weights, np.array(block) * 16 + 16)
    calls = Calls(Functions.of(NAMES), Frames.of([0, 1, 2]), Stacks.of([-1] * 3, [0, 1, 2]))
    profile = Profile.from_columns(calls, THREADS, samples, Metadata("alloc")).summary("retained")
    by_name, by_thread = Counter(), Counter()
    for row in live.values():
        by_name[NAMES[stack[row]]] += weights[row]
        by_thread[THREADS[thread[row]]] += weights[row]
    assert {function.name: function.self for function in profile.functions()} == by_name
    assert profile.thread_weights() == by_thread
