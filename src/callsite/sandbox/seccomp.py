"""The system calls that a confined child may not make, as a seccomp filter.

Namespaces hide the machine. This filter closes what they leave open: new processes, each with a memory
limit of its own, memory that no limit counts, and parts of the kernel that plain code never needs.
"""

import errno
import struct

MACHINES = ("x86_64", "aarch64")

# Each pair holds the number for each of MACHINES.
_ARCHITECTURE = (0xC000003E, 0xC00000B7)
_CLONE = (56, 220)
_CLONE3 = (435, 435)
_DENIED = {
    "fork": (57, None),
    "vfork": (58, None),
    "socket": (41, 198),
    "unshare": (272, 97),
    "setns": (308, 268),
    "ptrace": (101, 117),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "mq_open": (240, 180),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
}

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _FIRST_ARGUMENT_AT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_CLONE_THREAD = 0x00010000
_X32_CALLS = 0x40000000


def program(machine: str) -> bytes:
    """The filter in classic BPF. Each row is an operation, rows to skip if true and if false, and a value."""
    column = MACHINES.index(machine)
    refuse = (_RETURN, 0, 0, _FAIL | errno.EPERM)
    rows = [
        (_LOAD, 0, 0, _ARCHITECTURE_AT),
        (_IF_EQUAL, 1, 0, _ARCHITECTURE[column]),
        refuse,
        (_LOAD, 0, 0, _NUMBER_AT),
        (_IF_AT_LEAST, 0, 1, _X32_CALLS),
        refuse,
        # A filter cannot read clone3's flags. Told that there is no such call, libc falls back on clone.
        (_IF_EQUAL, 0, 1, _CLONE3[column]),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),
    ]
    for numbers in _DENIED.values():
        if (number := numbers[column]) is not None:
            rows += [(_IF_EQUAL, 0, 1, number), refuse]
    rows += [
        (_IF_EQUAL, 0, 3, _CLONE[column]),
        (_LOAD, 0, 0, _FIRST_ARGUMENT_AT),
        (_IF_ANY_BIT, 1, 0, _CLONE_THREAD),
        refuse,
        (_RETURN, 0, 0, _ALLOW),
    ]
    return b"".join(struct.pack("=HBBI", *row) for row in rows)
