"""Level `quick` on a large cluster, and what the suite adds to the start of its pods. Needs root and the lab.

    python benchmarks/k8s.py [--nodes 2000] [--workers 2]

The nodes are objects in a real API server, as large as EKS's. The workers are real pods.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from lab.k8s import IMAGE, KubernetesLab, Space
from support import kube, runs

from seatrial.targets.k8s.resources import NODES, PODS
from seatrial.worker.pool import Pool

MAX_SECONDS, MAX_MEGABYTES, MAX_ADDED_SECONDS = 5, 300, 10


def large_node(index: int) -> dict:
    labels = {f"example.com/label-{n}": f"value-of-label-{n}" for n in range(28)}
    node = kube.node(
        f"ip-10-0-{index // 250}-{index % 250}.ec2.internal", "p5.48xlarge", {kube.GPU: 8, kube.EFA: 32}, labels=labels
    )
    names = [[f"localhost/team/image-{n}@sha256:{n:064x}", f"localhost/team/image-{n}:v1.2.3"] for n in range(20)]
    node["status"]["images"] = [{"names": pair, "sizeBytes": 1 << 30} for pair in names]
    node["status"]["nodeInfo"] = {
        "kubeletVersion": "v1.34.3",
        "kernelVersion": "6.12.40",
        "osImage": "Amazon Linux 2023",
    }
    return node


def requests_served(lab: KubernetesLab) -> int:
    counters = re.findall(r'^apiserver_request_total\{.*verb="(?:GET|LIST)".*\} (\S+)$', lab.api.text("/metrics"), re.M)
    return round(sum(map(float, counters)))


def quick(count: int) -> bool:
    with KubernetesLab.start(nodes=0) as lab, lab.inside(), Space(lab) as space, ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda index: lab.api.create(NODES.path(), large_node(index)), range(count)))
        space.config = {"target": "k8s", "namespace": space.name}
        assert space.kubeconfig
        rounds = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as name:
                folder, before, started = Path(name), requests_served(lab), time.monotonic()
                process = space.start(folder, "--level", "quick")
                usage = os.wait4(process.pid, 0)[2]
                seconds, outcome = time.monotonic() - started, runs.finish(process, folder)
                assert outcome.statuses["fabric.allocatable"] == "pass" and len(outcome.run["nodes"]) == count, (
                    outcome.output
                )
                rounds.append(
                    (seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, requests_served(lab) - before)
                )
    seconds, cpu, megabytes, requests = min(rounds)
    print(f"quick, {count} nodes, best of 3: {seconds:.1f} s, {cpu:.1f} CPU s, {megabytes:.0f} MB, {requests} reads")
    return seconds <= MAX_SECONDS and megabytes <= MAX_MEGABYTES and requests < 50 + count / 100


def start(count: int) -> bool:
    nodes = [f"node{index}" for index in range(1, count + 1)]
    with KubernetesLab.start(nodes=count) as lab, lab.inside(), Space(lab) as space:
        os.environ["KUBECONFIG"] = space.kubeconfig
        started = time.monotonic()
        for node in nodes:
            spec = {"nodeSelector": {"kubernetes.io/hostname": node}, "containers": [{"name": "c", "image": IMAGE}]}
            lab.api.create(PODS.path(space.name), {"metadata": {"name": node}, "spec": spec})
        runs.wait_for(lambda: all(pod["status"]["phase"] == "Running" for pod in space.pods()))
        bare, started = time.monotonic() - started, time.monotonic()
        target = kube.target(**space.config)
        pool = Pool(target, target.config)
        try:
            assert not pool.acquire(nodes)
            seconds = time.monotonic() - started
        finally:
            pool.close()
    print(f"{count} bare pods run after {bare:.1f} s; {count} workers have their payloads after {seconds:.1f} s")
    return seconds - bare < MAX_ADDED_SECONDS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=2000)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    met = [quick(args.nodes), start(args.workers)]
    print(f"load average {os.getloadavg()[0]:.1f}; targets {'met' if all(met) else 'MISSED'}")
    sys.exit(not all(met))
