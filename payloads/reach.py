"""Listens on this node's rendezvous port, and calls some other nodes on theirs."""

from __future__ import annotations

import contextlib
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .runtime import Unmet, emit

CALL_SECONDS = 5


def main(args: dict[str, Any]) -> None:
    deadline, token = time.monotonic() + args["seconds"], args["token"]
    # Nodes that share a machine each keep to their own loopback address.
    host = args["address"] if args["address"].startswith("127.") else ""
    family = socket.AF_INET6 if ":" in args["address"] else socket.AF_INET
    try:
        listener = socket.create_server((host, args["port"]), family=family, backlog=1024)
    except OSError as error:
        raise Unmet("rendezvous-port-in-use", f"Port {args['port']} cannot be used: {error.strerror}") from None
    answering = threading.Thread(target=_answer, args=(listener, args), daemon=True)
    answering.start()
    peers = args["peers"]
    with ThreadPoolExecutor(len(peers)) as threads:
        errors = threads.map(lambda peer: (peer, _call(args["name"], peer, tuple(peers[peer]), token, deadline)), peers)
        emit("reach", errors=dict(errors), port=args["port"])
    answering.join(max(0.0, deadline - time.monotonic()))


def _answer(listener: socket.socket, args: dict[str, Any]) -> None:
    waiting = {f"{args['token']} {name}\n".encode() for name in args["callers"]}
    while waiting:
        with contextlib.suppress(OSError), listener.accept()[0] as link:
            link.settimeout(CALL_SECONDS)
            link.sendall(f"{args['token']} {args['name']}\n".encode())
            waiting.discard(link.makefile("rb").readline(1024))


def _call(name: str, peer: str, place: tuple[str, int], token: str, deadline: float) -> str | None:
    """None once that very node has answered, else the last error."""
    while True:
        try:
            with socket.create_connection(place, CALL_SECONDS) as link:
                if link.makefile("rb").readline(1024) == f"{token} {peer}\n".encode():
                    link.sendall(f"{token} {name}\n".encode())
                    return None
            error = "something else answers there"
        except OSError as failure:
            error = failure.strerror or str(failure)
        if time.monotonic() > deadline:
            return error
        time.sleep(0.05)
