"""nccl-tests under Open MPI, with no ssh. This payload has three parts to play.

On the first node it runs mpirun. As mpirun's stand-in for ssh, it reports the command for another node, and the
controller puts that in the node's inbox. On the other nodes, it runs what arrives in the inbox.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from .runtime import Unmet, emit, work_dir

PROGRAMS = {"all_to_all": "alltoall"}
MPI_FOLDERS = ("/opt/amazon/openmpi/bin", "/usr/local/mpi/bin", "/opt/hpcx/ompi/bin", "/opt/ompi/bin")


def main(args: dict[str, Any]) -> None:
    # Under these, Open MPI would ask the scheduler to start its daemons.
    for name in [name for name in os.environ if name.startswith(("SLURM_", "PMIX_", "PMI_"))]:
        del os.environ[name]
    os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), *MPI_FOLDERS])
    if len(sys.argv) > 2:
        emit("mpi_command", host=sys.argv[2], command=" ".join(sys.argv[3:]))
    elif "inbox" in args:
        _serve(work_dir() / args["inbox"])
    else:
        for collective in args["collectives"]:
            _run(collective, args)


def _serve(inbox: Path) -> None:
    inbox.mkdir(mode=0o700, parents=True, exist_ok=True)
    while True:
        for letter in inbox.iterdir():
            if (command := letter.read_text()).endswith("\0"):
                letter.unlink()
                subprocess.Popen(["sh", "-c", command[:-1]])  # mpirun wrote it for a remote shell
        time.sleep(0.05)


def _run(collective: str, args: dict[str, Any]) -> None:
    program = Path(args["folder"], f"{PROGRAMS.get(collective, collective)}_perf")
    for needed in ("mpirun", str(program)):
        if shutil.which(needed) is None:
            raise Unmet("package-missing", f"{needed} is not on the node, and `bandwidth.nccl_tests` needs it")
    smallest = args["bytes"]
    while smallest % 4 == 0 and smallest >= 32:
        smallest //= 4
    hosts, agent = args["hosts"], f"{sys.executable} -m {__package__} nccl_tests"
    # Open MPI 4 reads the first names, and 5 the second. MPI only brings the ranks together, so TCP will do.
    settings = {"OMPI_MCA_plm_rsh_agent": agent, "OMPI_MCA_plm_rsh_no_tree_spawn": "1"}
    settings |= {"PRTE_MCA_plm_ssh_agent": agent, "PRTE_MCA_plm_ssh_no_tree_spawn": "1"}
    settings |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "tcp,self", "OMPI_MCA_btl_tcp_if_exclude": "docker0,lo"}
    settings |= {"OMPI_MCA_routed": "direct", "OMPI_MCA_rtc": "^hwloc"}
    command = ["mpirun", "--allow-run-as-root", "--bind-to", "none", "-np", str(sum(one["ranks"] for one in hosts))]
    command += ["-H", ",".join(f"{one['address']}:{one['ranks']}" for one in hosts)]
    command += [str(program), "-b", str(smallest), "-e", str(args["bytes"]), "-f", "4", "-g", "1", "-c", "1"]
    emit("phase", name=program.name)
    lines = []
    with subprocess.Popen(command, env=settings | os.environ, stdout=subprocess.PIPE, errors="replace") as process:
        for line in process.stdout or ():
            print(line, end="")
            lines.append(line)
    emit("nccl_tests", collective=collective, output="".join(lines))
    if process.returncode:
        sys.exit(process.returncode)
