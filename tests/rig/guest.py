"""Boots the guest, runs a shell command in it, and brings back what it left in `results`."""

import subprocess
from pathlib import Path

from tests.rig.cross import TREE, WORK
from tests.rig.image import DISK, KERNEL

RESULTS = WORK / "results"
CPUS = {"max": "max,pauth-impdef=on,sve=off", "sve": "max,pauth-impdef=on", "plain": "neoverse-n1"}

# Runs from the project's disk, which is the kernel's root. The system's disk is never written to.
INIT = """#!/busybox sh
/busybox mount -t devtmpfs dev /dev
/busybox mount -t sysfs sys /sys
for attempt in $(/busybox seq 100); do [ -e /dev/nvme1n1 ] || /busybox sleep 0.1; done
/busybox mount -t ext4 /dev/nvme1n1 /system
cd /system
for folder in dev sys project; do /busybox mount --bind /$folder $folder; done
/busybox mount -t proc proc proc
/busybox mount -t tmpfs -o mode=1777 tmp tmp
/busybox ifconfig lo up
/busybox stty -onlcr
export PATH=/usr/bin:/busybox HOME=/root LANG=C.UTF-8 PYTHONUNBUFFERED=1
/busybox mkdir busybox
/busybox chroot . busybox --install -s /busybox
/busybox chroot . sh -c 'cd /project && sh ./command' < /dev/null
echo $? > /project/results/status
/busybox sync
/busybox poweroff -f
"""


def make_disk(command):
    tree, disk = TREE.parent / "disk", WORK / "project.ext4"
    subprocess.run(["rm", "-rf", tree, disk, RESULTS], check=True)
    for folder in ("dev", "sys", "system"):
        (tree / folder).mkdir(parents=True)
    project = TREE.rename(tree / "project")
    (project / "results").mkdir()
    (project / "command").write_text(command)
    (tree / "init").write_text(INIT)
    (tree / "init").chmod(0o755)
    subprocess.run(["cp", DISK.parent / "root/usr/bin/busybox", tree], check=True)
    subprocess.run(
        ["/sbin/mke2fs", "-qF", "-text4", "-O^has_journal", "-d", tree, disk, "2G"],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return disk


def run(command, cpu="max", cores=2):
    """The command's exit status. QEMU's own is 0 whatever the guest did."""
    disk = make_disk(command)
    qemu = ["qemu-system-aarch64", "-M", "virt", "-cpu", CPUS[cpu], "-smp", str(cores), "-m", "3G"]
    qemu += ["-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot"]
    qemu += ["-drive", f"if=none,id=project,format=raw,cache=unsafe,file={disk}"]
    qemu += ["-drive", f"if=none,id=system,format=raw,snapshot=on,file={DISK}"]
    qemu += ["-device", "nvme,serial=project,drive=project", "-device", "nvme,serial=system,drive=system"]
    kernel = "root=/dev/nvme0n1 rootwait rw init=/init console=ttyAMA0 loglevel=1 panic=-1 mitigations=off"
    subprocess.run([*qemu, "-kernel", KERNEL, "-append", kernel], stdin=subprocess.DEVNULL, check=True)
    subprocess.run(["/sbin/debugfs", "-R", f"rdump /project/results {WORK}", disk], check=True, capture_output=True)
    status = Path(RESULTS, "status")
    return int(status.read_text()) if status.exists() else 1
