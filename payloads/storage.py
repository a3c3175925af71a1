"""Writes to the shared folder, and reads what the other nodes wrote. Each `action` is a job of its own."""

from __future__ import annotations

import contextlib
import hashlib
import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .runtime import emit

TOKEN_BYTES = 64 * 2**10
BLOCK_BYTES = 2**20
STREAMS = 4


def main(args: dict[str, Any]) -> None:
    folder = Path(os.environ["SEATRIAL_WORK"], "storage-check")
    actions = {"write": write, "read": read, "fill": fill, "drain": drain, "remove": remove}
    try:
        actions[args["action"]](folder, args)
    except OSError as error:
        emit("refused", errno=error.errno, message=error.strerror or str(error))


def write(folder: Path, args: dict[str, Any]) -> None:
    root = folder.parents[1]
    usage = shutil.disk_usage(root)  # a path that is missing must not be made
    folder.mkdir(parents=True, exist_ok=True)
    _save(folder / str(args["index"]), [_content(args["seed"], args["index"], TOKEN_BYTES)])
    emit("wrote", free=usage.free, total=usage.total, file_system=_file_system(root))


def read(folder: Path, args: dict[str, Any]) -> None:
    started, unseen = time.monotonic(), set(args["writers"])
    while True:
        wrong = set()
        for writer in sorted(unseen):
            with contextlib.suppress(FileNotFoundError):
                if (folder / str(writer)).read_bytes() == _content(args["seed"], writer, TOKEN_BYTES):
                    unseen.remove(writer)
                else:
                    wrong.add(writer)
        seconds = time.monotonic() - started
        if not unseen or seconds > args["seconds"]:
            break
        time.sleep(0.25)
    verified = len(args["writers"]) - len(unseen)
    emit("read", verified=verified, missing=sorted(unseen - wrong), wrong=sorted(wrong), seconds=seconds)


def fill(folder: Path, args: dict[str, Any]) -> None:
    def stream(number: int) -> int:
        block = _content(args["seed"], args["index"], BLOCK_BYTES)
        blocks = range(number, args["mib"], STREAMS)
        return _save(folder / f"{args['index']}.{number}", (_stamped(block, place) for place in blocks))

    folder.mkdir(exist_ok=True)
    started = time.monotonic()
    with ThreadPoolExecutor(STREAMS) as threads:
        written = sum(threads.map(stream, range(STREAMS)))
    emit("filled", bytes=written, seconds=time.monotonic() - started)


def drain(folder: Path, args: dict[str, Any]) -> None:
    """Reads another node's files, which this node's page cache cannot hold."""

    def stream(number: int) -> int:
        block = _content(args["seed"], args["source"], BLOCK_BYTES)
        with (folder / f"{args['source']}.{number}").open("rb") as file:
            blocks = range(number, args["mib"], STREAMS)
            return sum(file.read(BLOCK_BYTES) != _stamped(block, place) for place in blocks)

    started = time.monotonic()
    with ThreadPoolExecutor(STREAMS) as threads:
        wrong = sum(threads.map(stream, range(STREAMS)))
    emit("drained", bytes=args["mib"] * BLOCK_BYTES, wrong=wrong, seconds=time.monotonic() - started)


def remove(folder: Path, args: dict[str, Any]) -> None:
    for path in [folder / str(args["index"]), *folder.glob(f"{args['index']}.*")]:
        path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        folder.rmdir()  # the last node succeeds


def _content(seed: str, writer: int, size: int) -> bytes:
    return hashlib.shake_128(f"{seed}/{writer}".encode()).digest(size)


def _stamped(block: bytes, place: int) -> bytes:
    """Blocks differ, so that a misplaced one shows and no storage can keep one copy for all."""
    turn = random.Random(place).randrange(len(block))
    return block[turn:] + block[:turn]


def _save(path: Path, blocks: Any) -> int:
    with path.open("wb") as file:
        written = sum(file.write(block) for block in blocks)
        file.flush()
        os.fsync(file.fileno())
    return written


def _file_system(path: Path) -> str | None:
    try:
        mounts = [line.split() for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines()]
    except OSError:
        return None
    above = {str(one) for one in (path.resolve(), *path.resolve().parents)}
    holding = [(len(point), order, kind) for order, (_, point, kind, *_) in enumerate(mounts) if point in above]
    return max(holding)[2] if holding else None
