"""Which of V8's own functions belong to the collector or a compiler, by the start of their names."""

from pyunwind.frames import Category

COLLECTOR = """
    Heap::CollectGarbage Heap::CollectAll Heap::PerformGarbageCollection Heap::Scavenge Heap::MarkCompact Scaveng
    MarkCompact MinorMark ConcurrentMarking IncrementalMarking MarkingVisitor MainMarking Sweeper Evacuat
    PageEvacuation PointersUpdating RememberedSetUpdating ArrayBufferSweeper GCTracer
"""
COMPILERS = """
    compiler:: maglev:: baseline:: interpreter::Bytecode Compiler:: OptimizingCompile OptimizedCompilationJob Parser
    PreParser parsing::
"""

PREFIXES = [
    *((f"v8::internal::{prefix}", Category.GC) for prefix in COLLECTOR.split()),
    *((f"v8::internal::{prefix}", Category.JIT_COMPILER) for prefix in COMPILERS.split()),
]
