"""Labels that a C or C++ program opens with pyunwind_labels.h."""

from pyunwind._core import lib
from pyunwind._core.walker import Walker
from pyunwind.runtimes.base import Runtime
from pyunwind.target.base import Target
from pyunwind.target.modules import Module, Modules


class Labels(Runtime):
    def __init__(self, target: Target, module: Module, walker: Walker) -> None:
        super().__init__(target, module, walker)
        self._users: list[Module] = []
        self._resolver = lib.pu_labels_create()
        walker.add_resolver(self._resolver)

    def see_modules(self, modules: Modules) -> None:
        users = [module for module in modules if module.elf.summary.has_labels]
        if users != self._users:
            self._users = users
            bounds = [bound for module in users for bound in (module.start, module.end)]
            lib.pu_labels_set_modules(self._resolver, bounds, len(users))
