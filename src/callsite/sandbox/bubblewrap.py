"""The command line that confines a Python interpreter with bubblewrap."""

import os
import platform
import random
import re
import shutil
import site
import sys
import sysconfig
from functools import cache
from pathlib import Path

from callsite.sandbox import seccomp

INSTALL = 'Install bubblewrap ("apt install bubblewrap" or "dnf install bubblewrap")'

_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/nix/store", "/etc/ld.so.cache"),
    *("/usr/share/zoneinfo", "/etc/localtime"),
)
# No distribution gives these to an account.
_SPARE_USERS = range(60706, 61184)
_CAP_SYS_ADMIN = 21


def interpreter() -> Path:
    """The interpreter behind any virtual environment."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def missing() -> str | None:
    """Why bubblewrap cannot even be tried here, with the fix."""
    if sys.platform != "linux" or platform.machine() not in seccomp.MACHINES:
        return "The sandbox needs Linux on x86-64 or ARM64. Use a Linux machine, a virtual one or WSL 2"
    return None if shutil.which("bwrap") else INSTALL


def spare_user() -> int | None:
    """A user for root's child to become, since the kernel does not hold root to a limit on threads."""
    if os.geteuid() != 0:
        return None
    user = random.SystemRandom().choice(_SPARE_USERS)
    try:
        ranges = [line.split() for line in Path("/proc/self/uid_map").read_text().splitlines()]
    except OSError:
        return user
    return user if any(0 <= user - int(first) < int(size) for first, _, size in ranges) else None


def is_administrator() -> bool:
    """Whether this process may make namespaces as itself. A container's root often may not."""
    try:
        rights = re.search(r"^CapEff:\s*(\w+)", Path("/proc/self/status").read_text(), re.MULTILINE)
    except OSError:
        return False
    return bool(rights and int(rights[1], 16) >> _CAP_SYS_ADMIN & 1)


def counts_threads_apart() -> bool:
    """Before Linux 5.14, a limit on threads counts all of the user's, in the sandbox or not."""
    return tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (5, 14)


def command(filter_fd: int, *, changes_user: bool) -> list[str]:
    """Everything before the interpreter's own command. The child can write to no file at all."""
    if changes_user:
        # Both rights are lost as soon as the child uses them.
        rights = ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    else:
        rights = ["--unshare-user", "--uid", "65534", "--gid", "65534"]
    return [
        shutil.which("bwrap") or "bwrap",
        *("--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
        *("--hostname", "sandbox", "--die-with-parent", "--new-session", "--cap-drop", "ALL", *rights),
        *("--seccomp", str(filter_fd)),
        *_mounts(),
        *("--dev", "/dev", "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", "--"),
    ]


@cache
def _mounts() -> list[str]:
    prefix = Path(sys.base_prefix).resolve()
    stdlib = Path(sysconfig.get_path("stdlib")).resolve()
    wanted = [*map(Path, _SYSTEM), interpreter(), prefix / "lib", prefix / "share" / "zoneinfo", stdlib]
    shown: list[Path] = []
    for path in wanted:
        if path.exists() and not any(path.is_relative_to(other) for other in shown):
            shown.append(path)

    arguments = []
    # Left to itself, bubblewrap makes parent folders that only their owner can enter.
    for folder in sorted({parent for path in shown for parent in path.parents[:-1]}):
        arguments += ["--dir", str(folder)]
    for path in shown:
        arguments += ["--ro-bind", str(path), str(path)]

    # Installed packages can hold answer keys, ours among them.
    packages = [folder for path in shown for folder in path.glob("python*/*-packages")]
    packages += [*map(Path, site.getsitepackages()), stdlib / "site-packages", Path(__file__).parents[1]]
    private = {folder.resolve() for folder in packages if folder.is_dir()}
    for folder in sorted(private):
        if private.isdisjoint(folder.parents):
            for path in shown:
                if folder.is_relative_to(path.resolve()):
                    inside = str(path / folder.relative_to(path.resolve()))
                    arguments += ["--tmpfs", inside, "--remount-ro", inside]
    return arguments
