"""Ends an allocation from inside when seatrial falls silent, as it does when the login node dies."""

import contextlib
import itertools
import threading
from collections.abc import Sequence

from ...errors import FindingsError
from ..process import ProcessChannel
from . import client

BEATS_PER_LEASE = 6
WATCH = 'while read -r -t "$1" word; do [ "$word" = stop ] && exit; done; exec scancel "$SLURM_JOB_ID"'


class Lease:
    """One small step waits for heartbeats. If its node goes, the next node takes over."""

    def __init__(self, job: str, name: str, nodes: Sequence[str], seconds: float) -> None:
        self._job, self._name, self._seconds = job, name, max(1, round(seconds))
        self._nodes = itertools.cycle(list(nodes))
        self._step: ProcessChannel | None = None
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Ends the watch, and leaves the allocation as it is."""
        self._over.set()
        self._thread.join()
        if self._step:
            with contextlib.suppress(OSError):
                self._step.send(b"stop\n")
            self._step.end(5)

    def _beat(self) -> None:
        while True:
            with contextlib.suppress(OSError, FindingsError):
                if self._step is None or self._step.process.poll() is not None:
                    self._start()
                assert self._step
                self._step.send(b"\n")
            if self._over.wait(self._seconds / BEATS_PER_LEASE):
                return

    def _start(self) -> None:
        if self._step:
            self._step.close()
        options = client.step_options(self._job, self._name, [next(self._nodes)])
        self._step = client.start("srun", *options, "--mpi=none", "bash", "-c", WATCH, "lease", str(self._seconds))
