"""Variables of libjvm that VMStructs leaves out. Only a symbol table leads to them."""

from pyunwind.frames import TextEnum
from pyunwind.target.modules import Module


class Variable(TextEnum):
    REDEFINITION_COUNT = "_ZN11JvmtiExport19_redefinition_countE"
    HAS_REDEFINED = "_ZN11JvmtiExport22_has_redefined_a_classE"
    SWEEPS = "_ZN14NMethodSweeper11_traversalsE"
    SWEEP_THRESHOLD = "_ZN14NMethodSweeper22_sweep_threshold_bytesE"
    GC_EPOCH = "_ZN9CodeCache9_gc_epochE"
    STUB_LIST = "_ZN12StubCodeDesc5_listE"

    def address_in(self, module: Module) -> int | None:
        return module.lookup(self.value, others=[variable.value for variable in Variable])
