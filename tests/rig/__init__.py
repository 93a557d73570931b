"""An emulated AArch64 machine with Debian's kernel and runtimes, in which ptrace, single steps and perf all work."""
