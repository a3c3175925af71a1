"""The Slurm lab. Every Slurm command runs on its head: outside, one would look for a cluster in DNS."""

from contextlib import contextmanager, suppress
from pathlib import Path

from lab.hosts import HERE, Lab, require
from support import runs

NODES = ["gpu1", "gpu2", "gpu3"]
ON_CPU = {"target": "slurm", "device": "cpu"}


def logging_calls(folder):
    """A command to run seatrial under, which lists its Slurm calls in the file `calls`."""
    (folder / "bin").mkdir()
    for name in ("scontrol", "sinfo", "squeue", "srun", "salloc", "sbatch", "scancel"):
        (folder / "bin" / name).write_text(f'#!/bin/sh\necho {name} "$@" >>calls\nexec /usr/bin/{name} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    return ["env", f"PATH={folder}/bin:/usr/bin"]


class SlurmLab(Lab):
    script, head = "slurm-up.sh", "head"

    @classmethod
    def start(cls, **settings):
        require("slurmctld", "slurmd", "munged")
        return cls().up(**settings)

    def slurm(self, *command):
        return self.on("head", *command).strip()

    def jobs(self, *filters):
        """Rows of id, name, state and nodes."""
        return [row.split("|") for row in self.slurm("squeue", "-ah", "-o", "%A|%j|%T|%N", *filters).splitlines()]

    def steps(self):
        return self.slurm("squeue", "-ahs", "-o", "%j").split()

    def update(self, *settings):
        self.slurm("scontrol", "update", *settings)

    def occupy(self, *options):
        """Someone else's job, once it runs."""
        job = self.slurm("sbatch", "--parsable", "-o", "/dev/null", "-J", "theirs", *options, "--wrap", "sleep 900")
        runs.wait_for(lambda: self.jobs("-j", job, "-t", "RUNNING"))
        return job

    def launch(self, folder, *arguments, config=None, before=(), verb="run", env=None):
        """Starts seatrial on the head. `before` is a command to run it under, such as salloc."""
        command = [HERE / "on.sh", self.name, "head", *before, *runs.SEATRIAL, verb]
        env = {"LAB_NAME": self.name, "LAB_STATE": str(self.state), **(env or {})}
        return runs.start(folder, *arguments, config=ON_CPU | (config or {}), command=command, env=env)

    def run(self, folder, *arguments, **options):
        return runs.finish(self.launch(folder, *arguments, **options), folder)

    def pids(self, host, *pattern):
        """Processes of one host alone, by the numbers that they have there."""
        return self.on(host, "sh", "-c", 'pgrep "$@"; true', "sh", *pattern).split()

    def signal(self, host, name, pids):
        self.on(host, "sh", "-c", 'kill "$@"; true', "sh", f"-{name}", *pids)

    @contextmanager
    def without_slurmd(self, host):
        paused = Path(self.state, host, "paused")
        paused.touch()
        self.signal(host, "KILL", self.pids(host, "-x", "slurmd"))
        try:
            yield
        finally:
            paused.unlink()
            runs.wait_for(lambda: self.pids(host, "-x", "slurmd"))
            self.reset()
            # slurmctld keeps counting the exclusive job that a failed node left, and now and then finds the node busy.
            self.slurm("scontrol", "reconfigure")

    def reset(self):
        self.slurm("scancel", "--user=root")

        def idle():
            states = dict(row.split() for row in self.slurm("sinfo", "-Nh", "-p", "gpu", "-o", "%N %t").splitlines())
            for node, state in states.items():
                if state.startswith(("down", "drain", "drng")):
                    with suppress(AssertionError):  # it may have come back by itself
                        self.update(f"nodename={node}", "state=resume")
            return set(states.values()) == {"idle"} and not self.jobs()

        runs.wait_for(idle)
        self.update("partitionname=gpu", "state=up")
