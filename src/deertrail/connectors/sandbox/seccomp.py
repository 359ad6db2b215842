"""The system calls that a sandbox is refused, as a classic BPF program for seccomp."""

import errno
import socket
import struct

_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
MACHINES = tuple(_ARCHITECTURES)

# Each call's numbers, in the order of MACHINES.
_REFUSED = {
    # Memory that no limit counts.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "mq_open": (240, 180),
    # Ways out of the namespaces, and into other processes.
    "unshare": (272, 97),
    "setns": (308, 268),
    "mount": (165, 40),
    "ptrace": (101, 117),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "syslog": (103, 116),
    # Large parts of the kernel that ordinary code has no use for.
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
    # Its flags are out of a filter's sight. The C library falls back on clone.
    "clone3": (435, 435),
}
_CLONE, _SOCKET = (56, 220), (41, 198)
_CLONE_NEWUSER, _X32_CALLS, _AF_NETLINK = 0x10000000, 0x40000000, 16

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16


def _step(operation: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", operation, skip_if_true, skip_if_false, operand)


def program(machine: str) -> bytes:
    column = MACHINES.index(machine)
    allow, refuse = _step(_RETURN, 0x7FFF0000), _step(_RETURN, 0x00050000 | errno.ENOSYS)
    steps = [_step(_LOAD, _ARCHITECTURE), _step(_IF_EQUAL, _ARCHITECTURES[machine], 1), refuse]
    steps += [_step(_LOAD, _NUMBER), _step(_IF_AT_LEAST, _X32_CALLS, 0, 1), refuse]
    for numbers in _REFUSED.values():
        steps += [_step(_IF_EQUAL, numbers[column], 0, 1), refuse]
    clone = [_step(_LOAD, _FIRST_ARGUMENT), _step(_IF_ANY_BIT, _CLONE_NEWUSER, 0, 1), refuse, allow]
    steps += [_step(_IF_EQUAL, _CLONE[column], 0, len(clone)), *clone]
    # Other families, such as vsock, are not confined by a network namespace.
    steps += [_step(_IF_EQUAL, _SOCKET[column], 1), allow, _step(_LOAD, _FIRST_ARGUMENT)]
    for family in (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, _AF_NETLINK):
        steps += [_step(_IF_EQUAL, family, 0, 1), allow]
    return b"".join([*steps, refuse])
