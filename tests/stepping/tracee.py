"""One thread under ptrace."""

import ctypes
import os
import signal
import struct
from contextlib import contextmanager

POKEDATA, POKEUSER, CONT, SINGLESTEP, DETACH = 5, 6, 7, 9, 17
GETREGSET, SETREGSET, SEIZE, INTERRUPT = 0x4204, 0x4205, 0x4206, 0x4207
NT_PRSTATUS, NT_ARM_HW_BREAK = 1, 0x402
WAIT_ALL = 0x40000000
TRAP, INTERRUPTED = int(signal.SIGTRAP), -1
X86_FLAGS, X86_DEBUG_REGISTERS, X86_TRAP_FLAG = 144, 848, 0x100

_ptrace = ctypes.CDLL(None, use_errno=True).ptrace
_ptrace.argtypes = [ctypes.c_long] * 4


class Exited(Exception):
    """The thread is gone."""


class Tracee:
    def __init__(self, machine, pid, tid):
        self.machine, self.pid, self.tid = machine, pid, tid
        self._values = (ctypes.c_uint64 * len(machine.registers))()
        self._view = memoryview(self._values).cast("B").cast("Q")
        self._vector = (ctypes.c_uint64 * 2)(ctypes.addressof(self._values), ctypes.sizeof(self._values))
        self._memory = os.open(f"/proc/{tid}/mem", os.O_RDONLY)
        self._request(SEIZE)
        self._request(INTERRUPT)
        stop = self._wait()
        while stop != INTERRUPTED:
            stop = self._resume(CONT, stop)

    def close(self):
        """For after the process was killed: its traced thread has to be reaped before it can be."""
        os.close(self._memory)
        try:
            while True:
                self._wait()
        except (Exited, ChildProcessError):
            pass

    def _request(self, request, address=0, data=0):
        if _ptrace(request, self.tid, address, data):
            raise OSError(ctypes.get_errno(), f"ptrace request {request:#x}: {os.strerror(ctypes.get_errno())}")

    def _wait(self):
        status = os.waitpid(self.tid, WAIT_ALL)[1]
        if status & 0xFF != 0x7F:
            raise Exited(status)
        return INTERRUPTED if status >> 16 else status >> 8

    def _resume(self, request, deliver=0):
        _ptrace(request, self.tid, 0, deliver)
        return self._wait()

    def registers(self):
        self._request(GETREGSET, NT_PRSTATUS, ctypes.addressof(self._vector))
        return dict(zip(self.machine.registers, self._view.tolist(), strict=True))

    def read(self, address, size):
        try:
            return os.pread(self._memory, size, address)
        except (OSError, OverflowError):
            return b""

    def word(self, address):
        return int.from_bytes(self.read(address, 8), "little")

    def step(self, deliver=0):
        """Runs one instruction, or enters a signal's handler. Returns TRAP, or the signal that came instead."""
        stop = self._resume(SINGLESTEP, deliver)
        while stop == INTERRUPTED:
            stop = self._resume(SINGLESTEP)
        return stop

    def hide_trap_flag(self, sp):
        """After a `pushf`: the JVM would pop the flag when we no longer step, and die of the trap."""
        self._request(POKEDATA, sp, self.word(sp) & ~X86_TRAP_FLAG)

    def run(self, until):
        """Lets the thread run, with its own signals, up to one of the given stops."""
        stop = TRAP
        while True:
            # Once a `popf` has been stepped, the kernel takes the trap flag for the thread's own.
            if stop == TRAP and self.machine.name == "x86_64":
                self._request(POKEUSER, X86_FLAGS, self.registers()["eflags"] & ~X86_TRAP_FLAG)
            stop = self._resume(CONT, 0 if stop in (INTERRUPTED, TRAP) else stop)
            if stop in until:
                return stop

    @contextmanager
    def on_one_core(self):
        """The thread and its tracer take turns anyway, and waking another core doubles the cost of a step."""
        before = os.sched_getaffinity(0)
        for tid in (0, self.tid):
            os.sched_setaffinity(tid, {sorted(before)[self.tid % len(before)]})
        try:
            yield
        finally:
            os.sched_setaffinity(0, before)

    @contextmanager
    def interrupt_after(self, seconds):
        before = signal.signal(signal.SIGALRM, lambda *_: _ptrace(INTERRUPT, self.tid, 0, 0))
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)

    @contextmanager
    def breakpoint(self, address):
        """In hardware, so that neither the code nor any other thread is touched."""
        self._set_breakpoint(address, True)
        yield
        self._set_breakpoint(address, False)

    def _set_breakpoint(self, address, enabled):
        if self.machine.name == "x86_64":
            self._request(POKEUSER, X86_DEBUG_REGISTERS, address)
            self._request(POKEUSER, X86_DEBUG_REGISTERS + 7 * 8, enabled)
        else:
            four_bytes_in_user_mode = 0xF << 5 | 2 << 1
            state = ctypes.create_string_buffer(struct.pack("8xQI4x", address, four_bytes_in_user_mode | enabled))
            vector = (ctypes.c_uint64 * 2)(ctypes.addressof(state), len(state) - 1)
            self._request(SETREGSET, NT_ARM_HW_BREAK, ctypes.addressof(vector))
