"""Starts this node's part of a private Ray cluster. The worker ends its daemons with the job."""

from __future__ import annotations

import os
import site
import socket
import subprocess
import sys
import time
from importlib import util
from pathlib import Path
from typing import Any

from .runtime import Unmet, emit

OBJECT_STORE_BYTES = 100 * 2**20
# `ray start` swaps 127.0.0.1 for the outward address, and has no switch that a second node accepts.
RAY_START = """
import sys
import ray._private.services as services
from ray.scripts.scripts import main
if "--node-ip-address=127.0.0.1" in sys.argv:
    services.get_node_ip_address = lambda address=None: "127.0.0.1"
main()
"""


def start_node(plan: dict[str, Any]) -> str:
    """Returns the cluster's address once this node is part of it."""
    if missing := [name for name in ("ray", "torch", "transformers") if util.find_spec(name) is None]:
        raise Unmet("package-missing", f"{sys.executable} cannot import {', '.join(missing)}")
    # Ray binds every interface for any address but 127.0.0.1.
    own, head = ("127.0.0.1" if ip.startswith("127.") else ip for ip in (plan["address"], plan["head"]))
    home = Path(os.environ["SEATRIAL_NODE_DIR"], "ray")
    home.mkdir(exist_ok=True)
    # Only this file keeps the head from asking cloud metadata addresses where it runs.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=plan["token"])
    os.environ.pop("RAY_ADDRESS", None)
    options = [
        f"--node-ip-address={own}",
        f"--num-cpus={plan['ranks']}",
        f"--num-gpus={plan['gpus']}",
        f"--object-store-memory={OBJECT_STORE_BYTES}",
        f"--temp-dir={home}",
        "--dashboard-agent-listen-port=0",
        "--min-worker-port=0",
        "--max-worker-port=0",
        "--disable-usage-stats",
    ]
    # A private HOME must not hide packages installed with `pip --user`.
    env = {**os.environ, "PYTHONUSERBASE": site.getuserbase()}
    if plan["is_head"]:
        options += ["--head", f"--port={plan['port']}", "--include-dashboard=false"]
        env["HOME"] = str(home)
    else:
        _await_port(head, plan["port"])
        options += [f"--address={head}:{plan['port']}"]
    emit("phase", name="starting Ray")
    subprocess.run([sys.executable, "-c", RAY_START, "start", *options], env=env, check=True)
    return f"{head}:{plan['port']}"


def connect(address: str, nodes: int) -> None:
    """Makes this process the driver, and waits for every node. The job's deadline bounds the wait."""
    import ray

    if address.startswith("127."):
        ray._private.services.get_node_ip_address = lambda address=None: "127.0.0.1"
    ray.init(address=address, log_to_driver=False, _node_ip_address=address.rpartition(":")[0])
    emit("phase", name=f"waiting for {nodes} Ray nodes")
    while sum(node["Alive"] for node in ray.nodes()) < nodes:
        time.sleep(0.2)


def _await_port(host: str, port: int) -> None:
    while True:
        try:
            socket.create_connection((host, port), timeout=5).close()
            return
        except OSError:
            time.sleep(0.2)
