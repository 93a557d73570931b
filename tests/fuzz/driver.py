"""The process that libFuzzer runs in. Its arguments are a target, a corpus folder, and libFuzzer's own."""

import gc
import sys
import warnings
from importlib import import_module
from pathlib import Path

import atheris

name, corpus, *arguments = sys.argv[1:]
warnings.simplefilter("ignore")
target = import_module(f"tests.fuzz.targets.{name}")
for function in getattr(target, "TRACED", ()):
    atheris.instrument_func(function)
for number, seed in enumerate(target.seeds()):
    (Path(corpus) / f"seed-{number}").write_bytes(seed)
# What is cached by now would be looked through by every full collection.
gc.freeze()
atheris.Setup([name, *arguments], target.run)
atheris.Fuzz()
