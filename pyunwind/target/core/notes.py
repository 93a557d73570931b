"""What a core's notes say about the process: its threads, their registers, and the files that it had mapped."""

import os
import struct

from pyunwind.target.base import DELETED, Mapping, Target
from pyunwind.target.core.layout import CoreFile

NT_PRSTATUS, NT_PRPSINFO, NT_AUXV, NT_ARM_PAC_MASK, NT_FILE = 1, 3, 6, 0x406, 0x46494C45
AT_RANDOM, AT_EXECFN, AT_SYSINFO_EHDR = 25, 31, 33

THREAD_ID = struct.Struct("<32xI")
REGISTERS_OFFSET = 112
PROCESS = struct.Struct("<24xI12x16s")
MAPPED_FILE = struct.Struct("<QQQ")
REGISTER_ORDER = {
    "x86_64": "r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs eflags rsp ss fs_base",
    "aarch64": " ".join(f"x{number}" for number in range(31)) + " sp pc",
}


class Notes:
    def __init__(self, core: CoreFile) -> None:
        self.pid = 0
        self.name = ""
        self.registers: dict[int, dict[str, int]] = {}
        self.files: list[Mapping] = []
        """Their permissions are not in the notes."""
        self.auxiliary: dict[int, int] = {}
        self.code_mask = Target.code_mask
        self._register_names = REGISTER_ORDER[core.arch].split()
        readers = {
            NT_PRSTATUS: self._read_thread,
            NT_PRPSINFO: self._read_process,
            NT_AUXV: self._read_auxiliary,
            NT_ARM_PAC_MASK: self._read_code_mask,
            NT_FILE: self._read_files,
        }
        try:
            for kind, body in core.notes(set(readers)):
                readers[kind](body)
        except struct.error:
            raise core.damaged("damaged (a note is too short)") from None
        if not self.registers:
            raise core.damaged("damaged (it holds no thread)")

    def _read_thread(self, body: bytes) -> None:
        values = struct.unpack_from(f"<{len(self._register_names)}Q", body, REGISTERS_OFFSET)
        self.registers[THREAD_ID.unpack_from(body)[0] % 2**31] = dict(zip(self._register_names, values, strict=True))

    def _read_process(self, body: bytes) -> None:
        pid, name = PROCESS.unpack_from(body)
        self.pid, self.name = pid % 2**31, name.partition(b"\0")[0].decode(errors="replace")

    def _read_auxiliary(self, body: bytes) -> None:
        self.auxiliary = dict(struct.iter_unpack("<QQ", body[:4096]))

    def _read_code_mask(self, body: bytes) -> None:
        self.code_mask = ~struct.unpack_from("<8xQ", body)[0] % 2**64

    def _read_files(self, body: bytes) -> None:
        count, page_size = struct.unpack_from("<QQ", body)
        table_end = min(16 + count * MAPPED_FILE.size, len(body))
        rows, paths = MAPPED_FILE.iter_unpack(body[16:table_end]), body[table_end:].split(b"\0", count % 2**31)
        self.files = [
            Mapping(start, end, pages * page_size % 2**64, "r--p", os.fsdecode(path).removesuffix(DELETED))
            for (start, end, pages), path in zip(rows, paths, strict=False)
        ]
