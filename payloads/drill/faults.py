"""Fires the scheduled faults. A rank only ever harms itself."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable
from typing import Any, NoReturn

import torch.distributed as dist

from .store import Store

STUCK_SECONDS = 1


class InjectedFault(Exception):
    """The drill's own exception."""


class Injector:
    def __init__(self, faults: list[dict[str, Any]], store: Store, report: Callable[..., None]) -> None:
        fired = store.marked("fault")
        self._pending = {fault["step"]: fault for fault in faults if fault["step"] not in fired}
        self._store, self._report = store, report

    def before_step(self, step: int) -> None:
        fault = self._pending.get(step)
        if fault and fault["kind"] != "torn_checkpoint" and self._is_victim(fault):
            self._report("fault", at=step, kind=fault["kind"])
            if fault["kind"] == "exception":
                raise InjectedFault(f"injected at step {step}")
            if fault["kind"] in ("sigkill", "sigstop"):
                os.kill(os.getpid(), signal.Signals[fault["kind"].upper()])
            # A rank that is continued stays stuck too. For worker_loss, the controller now removes this worker.
            self._hang(step)

    def before_save(self, step: int, data: bytes) -> None:
        fault = self._pending.get(step)
        if fault and fault["kind"] == "torn_checkpoint" and self._is_victim(fault):
            self._store.write_shard(step, data[: len(data) // 2])
            self._report("fault", at=step, kind=fault["kind"], written=len(data) // 2, size=len(data))
            os.kill(os.getpid(), signal.SIGKILL)

    def _is_victim(self, fault: dict[str, Any]) -> bool:
        # Every node notes the moment on its own clock, and that the fault is spent.
        self._store.mark("fault", fault["step"])
        self._report("due", at=fault["step"])
        dist.barrier()
        victim = self._store.nodes.index(fault["node"]) if fault["node"] else fault["rank"]
        return bool(victim == dist.get_rank())

    def _hang(self, step: int) -> NoReturn:
        time.sleep(STUCK_SECONDS)
        self._report("stuck", at=step)
        while True:
            time.sleep(0.05)  # Python stays interruptible; sigstop is the hang that is not
