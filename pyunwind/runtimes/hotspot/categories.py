"""Which of libjvm's own functions belong to a collector or a compiler, by the start of their names."""

from pyunwind.frames import Category

COLLECTORS = """
    G1 PS ParallelScavenge ParallelCompact ParCompact ParNew CMS ConcurrentMarkSweep ConcurrentGC ConcurrentG1 DefNew
    Tenured GenCollected GenMarkSweep MarkSweep Serial Shenandoah ZBarrier ZCollected ZDirector ZDriver ZGeneration
    ZHeap ZMark ZPage ZRelocat ZRemember ZTask ZThread ZWorker XBarrier XDriver XHeap XMark XRelocat GangWorker GCTask
    WorkerThread VM_G1 VM_Gen VM_Parallel VM_Serial VM_Z VM_X VM_Shenandoah VM_GC ReferenceProcessor WeakProcessor
    OopOopIterate CardTable
"""
COMPILERS = """
    Compil C2Compiler Phase Parse Matcher GraphKit GraphBuilder LinearScan LIR_ LIRGenerator ConnectionGraph IdealLoop
    SuperWord ciEnv ciMethod ciTypeFlow ciObjectFactory ciInstanceKlass ciBytecodeStream JVMCICompiler
"""

PREFIXES = [
    *((prefix, Category.GC) for prefix in COLLECTORS.split()),
    # These run on the program's own threads.
    ("CompilationPolicy", Category.JVM),
    ("CompiledIC", Category.JVM),
    ("CompiledMethod", Category.JVM),
    *((prefix, Category.JIT_COMPILER) for prefix in COMPILERS.split()),
]
