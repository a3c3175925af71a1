"""Puts packages, a model and a data set on the nodes before a job, so that no rank or restart downloads anything."""

from collections.abc import Mapping, Sequence
from typing import Any

from .catalog import table
from .errors import FindingsError
from .evidence import Job
from .judges.jobs import failures
from .targets import Profile
from .trial import Trial
from .worker.job import Task


def provision(
    trial: Trial,
    nodes: Sequence[str],
    packages: Sequence[str] = (),
    model: str | None = None,
    dataset: Mapping[str, Any] | None = None,
) -> None:
    """For use inside a `collect`, before every job: a worker that was replaced has lost what it had.

    `packages` are module names.
    """
    offline, install = trial.inventory.offline, trial.config.install
    modules = ["torch", *packages, *["huggingface_hub"] * bool(model), *["datasets"] * bool(dataset)]
    args = {**table("packages"), "packages": list(dict.fromkeys(modules)), "model": model, "dataset": dataset}
    args["install"] = not offline if install is None else install

    def provide(some: Sequence[str], online: bool) -> Job:
        tasks = [Task(node, "provision", {**args, "online": online}) for node in some]
        profile, phase = Profile(online=online and offline), "download" if model or dataset else "environment"
        job = trial.run("provision", tasks, trial.config.timeouts.job, profile=profile, prepares=phase)
        if problems := failures(job):
            raise FindingsError(*problems)
        return job

    # On shared storage one node fetches, and the others only see that it is there.
    for some in filter(None, [nodes[:1], nodes[1:]] if trial.inventory.shared_storage else [nodes]):
        if any(provide(some, online=not offline).find("needs_network")):
            try:
                provide(some, online=True)
            finally:
                trial.pool.release(some)  # no workload may run on a worker that is outside the private network
