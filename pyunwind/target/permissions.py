"""Why the kernel refuses us, and what would change that. Each answer is a clause with the cause and the remedy."""

import errno
import os
import warnings

CAPABILITIES = {"DAC_OVERRIDE": 1, "DAC_READ_SEARCH": 2, "SYS_PTRACE": 19, "SYS_ADMIN": 21, "PERFMON": 38}
YAMA = "/proc/sys/kernel/yama/ptrace_scope"
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
SECCOMP_FILTER = "2"


def _text(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _setting(path: str) -> int:
    return int(_text(path) or 0)


def _status(pid: int | str) -> dict[str, list[str]]:
    lines = (line.partition(":") for line in _text(f"/proc/{pid}/status").split("\n"))
    return {name: value.split() for name, _, value in lines}


def _capabilities(status: dict[str, list[str]], kind: str) -> int:
    return int(status.get(kind, ["0"])[0], 16)


def _has(capability: str) -> bool:
    return bool(_capabilities(_status("self"), "CapEff") >> CAPABILITIES[capability] & 1)


def _is_filtered() -> bool:
    return _status("self").get("Seccomp") == [SECCOMP_FILTER]


def _grant(capability: str) -> str:
    return (
        f"add the capability (docker run --cap-add {capability}; "
        f'in Kubernetes, securityContext.capabilities.add: ["{capability}"])'
    )


def _privilege(capability: str) -> str:
    return _grant(capability) if os.geteuid() == 0 else f"use sudo, or in a container {_grant(capability)}"


def _seccomp(call: str, capability: str) -> str:
    return f"a seccomp filter on pyunwind blocks {call}; allow it in the filter, or {_grant(capability)}"


def _are_files_anothers(pid: int) -> bool:
    try:
        return os.stat(f"/proc/{pid}/mem").st_uid != os.getuid()
    except OSError:
        return False


def _file_obstacle(pid: int) -> str | None:
    if _has("DAC_OVERRIDE") or _has("DAC_READ_SEARCH") or not _are_files_anothers(pid):
        return None
    return f"its files in /proc belong to another user; run as that user, or {_grant('DAC_READ_SEARCH')}"


def _owner_obstacle(pid: int) -> str | None:
    target, remedy = _status(pid), _privilege("SYS_PTRACE")
    for kind, word, ours in (("Uid", "user", os.getuid()), ("Gid", "group", os.getgid())):
        if others := [number for number in target.get(kind, [])[:3] if int(number) != ours]:
            return f"it runs as {word} {others[0]} and pyunwind as {word} {ours} without CAP_SYS_PTRACE; {remedy}"
    if _capabilities(target, "CapPrm") & ~_capabilities(_status("self"), "CapPrm"):
        return f"it has capabilities that pyunwind lacks; {remedy}"
    # procfs gives the files of such a process to root.
    if _are_files_anothers(pid):
        return f"it is marked as not dumpable, as a process is after it changes its user; {remedy}"
    return None


def _yama_obstacle() -> str | None:
    scope = _setting(YAMA)
    if scope >= 3:
        return "kernel.yama.ptrace_scope is 3, which forbids it to everyone; boot with a lower setting"
    if not scope or _has("SYS_PTRACE"):
        return None
    launch = "start the program with `pyunwind record -- COMMAND`, " if scope == 1 else ""
    return f"kernel.yama.ptrace_scope is {scope}; {launch}set that sysctl to 0, or {_privilege('SYS_PTRACE')}"


def why_unreadable(pid: int) -> str:
    """For a process whose memory we were refused."""
    obstacle = (_file_obstacle(pid) if _has("SYS_PTRACE") else _owner_obstacle(pid)) or _yama_obstacle()
    if obstacle or _is_filtered():
        return obstacle or _seccomp("process_vm_readv", "SYS_PTRACE")
    return "a security module (AppArmor, SELinux) or a user namespace forbids it; run pyunwind as root on the host"


def why_no_stops(pid: int) -> str | None:
    """What is known to keep us from stopping the threads of a process that we can read."""
    tracer = _status(pid).get("TracerPid", ["0"])[0]
    name = _text(f"/proc/{tracer}/comm").strip()
    # Another pyunwind holds a thread only for a moment.
    if tracer != "0" and name not in ("stack-copier", ""):
        return f"{name} (pid {tracer}) is tracing it, and a thread can have only one tracer; detach that first"
    return None


def warn_of_refused_stops(pid: int) -> None:
    """Says nothing if nothing is amiss: a thread that is exiting refuses too."""
    reason = why_no_stops(pid) or _yama_obstacle() or (_is_filtered() and _seccomp("ptrace", "SYS_PTRACE"))
    if reason:
        warnings.warn(f"some threads could not be stopped, so their stacks are incomplete: {reason}", stacklevel=2)


def why_no_perf(error: int) -> str:
    """For the errno with which perf failed."""
    if error in (errno.EMFILE, errno.ENFILE):
        return "perf needs an open file for each thread and CPU; raise the hard limit (ulimit -Hn)"
    if error == errno.ENOMEM:
        return "perf may lock too little memory; raise the limit (ulimit -l) or end other profilers"
    level = _setting(PARANOID)
    if error in (errno.EACCES, errno.EPERM) and level > 2 and not (_has("PERFMON") or _has("SYS_ADMIN")):
        return f"kernel.perf_event_paranoid is {level}; set that sysctl to 2, or {_privilege('PERFMON')}"
    if _is_filtered():
        return _seccomp("perf_event_open", "PERFMON")
    return f"perf_event_open failed ({os.strerror(error)}); use a kernel that offers perf events"
