"""A script that holds local's private network and scratch folders, and lets workers into that network.

namespace.py hold FOLDER...      prints "private" or why not; removes the folders when its input ends
namespace.py enter PID ARGV...   runs a command in the holder's network
"""

import ctypes
import fcntl
import os
import shutil
import socket
import struct
import sys
import time
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP_LOOPBACK_RUNNING = 0x8914, 0x49
WORKERS_END_SECONDS = 25


def call(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def isolate() -> None:
    if sys.platform != "linux":
        raise OSError(0, f"{sys.platform} has no network namespaces")
    try:
        call("unshare", CLONE_NEWNET)
    except PermissionError:
        user, group = os.geteuid(), os.getegid()
        call("unshare", CLONE_NEWUSER | CLONE_NEWNET)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP_LOOPBACK_RUNNING))


def hold(scratch: str, *others: str) -> None:
    try:
        isolate()
        print("private", flush=True)
    except OSError as error:
        print(error.strerror, flush=True)
    sys.stdin.read()
    # Each worker removes its own numbered folder once its jobs are dead, and so can write no more.
    deadline = time.monotonic() + WORKERS_END_SECONDS
    while any(Path(scratch).glob("[0-9]*")) and time.monotonic() < deadline:
        time.sleep(0.05)
    for folder in (scratch, *others):
        shutil.rmtree(folder, ignore_errors=True)


def enter(holder: str, *argv: str) -> None:
    for kind, flag in (("user", CLONE_NEWUSER), ("net", CLONE_NEWNET)):
        theirs = Path("/proc", holder, "ns", kind)
        if theirs.exists() and not theirs.samefile(f"/proc/self/ns/{kind}"):
            call("setns", os.open(theirs, os.O_RDONLY), flag)
    if not Path("/proc/self/ns/net").samefile(f"/proc/{holder}/ns/net"):
        sys.exit("the private network is gone")
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        sys.exit(f"{argv[0]}: {error.strerror}")


if __name__ == "__main__":
    hold(*sys.argv[2:]) if sys.argv[1] == "hold" else enter(*sys.argv[2:])
