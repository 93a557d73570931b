"""Builds the guest's root file system from Debian's arm64 packages and PyPI's aarch64 wheels."""

import hashlib
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import tomllib

from tests.support.runtimes import HOME

FOLDER = HOME / "aarch64-rig"
ROOT, DISK, KERNEL = FOLDER / "root", FOLDER / "root.ext4", FOLDER / "vmlinuz"
PYTHON = "python3.11"

MIRROR = "http://deb.debian.org/debian"
JDK_SUITES = {8: "sid", 11: "bullseye", 17: "bookworm", 21: "trixie", 25: "trixie"}
# From trixie, whose libc signs return addresses, with all that they depend on.
SYSTEM = [
    "busybox-static",
    "dash",
    "nodejs",
    "gcc",
    "g++",
    "libc6-dev",
    "libstdc++6",
    "zlib1g",
    PYTHON,
    f"lib{PYTHON}-dev",
]
# Without what they depend on: a headless JDK needs only the libraries above.
RUNTIMES = [f"openjdk-{n}-{part}-headless/{suite}" for n, suite in JDK_SUITES.items() for part in ("jre", "jdk")]
PROJECT = Path(__file__).parents[2]
WHEELS = [*tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"], "hypothesis", "pytest"]


def apt(program, *arguments, cwd=None):
    """Runs an apt program for arm64 on private state, so that the host's packages are left alone."""
    state = FOLDER / "apt"
    options = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "APT::Default-Release": "trixie",
        "APT::Install-Recommends": "false",
        "APT::Sandbox::User": "root",
        "Acquire::Languages": "none",
        "Dir::State": state,
        "Dir::State::status": "/dev/null",
        "Dir::Cache": state,
        "Dir::Cache::pkgcache": "packages.bin",
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "/dev/null",
    }
    command = [program, "-qq", *(f"-o{name}={value}" for name, value in options.items()), *arguments]
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def download():
    """The packages of the root, and the kernel's."""
    state = FOLDER / "apt"
    for folder in ("lists/partial", "archives/partial", "alone"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    keys = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
    suites = sorted(set(JDK_SUITES.values()))
    (state / "sources.list").write_text("".join(f"deb {keys} {MIRROR} {suite} main\n" for suite in suites))
    apt("apt-get", "update")
    apt("apt-get", "install", "--download-only", "-y", *SYSTEM)
    kernel = apt("apt-cache", "depends", "linux-image-cloud-arm64/bookworm").split("Depends: ")[1].split()[0]
    apt("apt-get", "download", kernel, *RUNTIMES, cwd=state / "alone")
    return [*state.glob("archives/*.deb"), *state.glob("alone/openjdk-*.deb")], next(state.glob(f"alone/{kernel}_*"))


def unpack(packages):
    shutil.rmtree(ROOT, ignore_errors=True)
    for folder in ("usr/bin", "usr/sbin", "usr/lib", "dev", "proc", "sys", "tmp", "root", "project"):
        (ROOT / folder).mkdir(parents=True)
    for folder in ("bin", "sbin", "lib"):
        (ROOT / folder).symlink_to(f"usr/{folder}")
    for package in packages:
        archive = subprocess.run(["dpkg-deb", "--fsys-tarfile", package], check=True, stdout=subprocess.PIPE).stdout
        unused = ["--exclude=*/jmods", "--exclude=./usr/share/doc", "--exclude=./usr/share/man"]
        subprocess.run(["tar", "-xC", ROOT, "--keep-directory-symlink", *unused], input=archive, check=True)
    for name, program in {"python": PYTHON, "python3": PYTHON, "cc": "gcc"}.items():
        (ROOT / "usr/bin" / name).unlink(missing_ok=True)
        (ROOT / "usr/bin" / name).symlink_to(program)
    (ROOT / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    (ROOT / "etc/hosts").write_text("127.0.0.1 localhost\n")


def install_wheels():
    platforms = ["--platform=manylinux2014_aarch64", "--platform=manylinux_2_28_aarch64"]
    target = ROOT / "usr/local/lib" / PYTHON / "dist-packages"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--only-binary=:all:", "--target", target, *platforms]
    # The binding is emitted by the host's cffi, so the guest gets the same one.
    pinned = f"cffi=={version('cffi')}"
    subprocess.run([*pip, "--python-version", PYTHON.removeprefix("python"), pinned, *WHEELS], check=True)
    # Compiling modules under emulation takes longer than most tests.
    subprocess.run([sys.executable, "-m", "compileall", "-qq", ROOT / "usr/lib" / PYTHON], check=False)


def build():
    """Does nothing if the image was built from the same lists."""
    stamp = FOLDER / "stamp"
    recipe = hashlib.sha256(repr((SYSTEM, RUNTIMES, WHEELS)).encode()).hexdigest()
    if stamp.exists() and stamp.read_text() == recipe:
        return
    print("building the guest's image, which takes a few minutes once", file=sys.stderr)
    packages, kernel = download()
    unpack(packages)
    install_wheels()
    subprocess.run(["dpkg-deb", "-x", kernel, FOLDER / "kernel"], check=True)
    shutil.copy(max(Path(FOLDER, "kernel/boot").glob("vmlinuz-*")), KERNEL)
    subprocess.run(["/sbin/mke2fs", "-qF", "-text4", "-O^has_journal", "-d", ROOT, DISK, "4G"], check=True)
    stamp.write_text(recipe)
