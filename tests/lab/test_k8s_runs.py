"""The real command, in real pods, under the shipped RBAC."""

import pytest
from lab.k8s import IMAGE
from support import runs

from seatrial.targets.k8s.resources import JOBS, PODS

pytestmark = pytest.mark.lab
CORE = [
    "fabric.allocatable",
    "fabric.provider",
    "training.fsdp",
    "grpo.run",
    "recovery.kill_resume",
    "evaluation.before_after",
]
HOLD = """
from seatrial.evidence import Job
from seatrial.worker.job import Task

def test_hold(trial):
    tasks = [Task(node, argv=["sleep", "600"]) for node in trial.nodes()]
    trial.record("hold", Job, lambda: trial.run("hold", tasks, 600))
"""


def left(k8s):
    return [item["metadata"]["name"] for kind in (PODS, JOBS) for item in k8s.api.items(kind.path(k8s.name))]


def running(k8s):
    return [pod["spec"]["nodeName"] for pod in k8s.pods() if pod["status"]["phase"] == "Running"]


@pytest.fixture
def hold(k8s, tmp_path):
    """Starts a run that keeps one node."""
    started = []

    def start(node, **config):
        (folder := tmp_path / node).mkdir()
        (folder / "test_hold.py").write_text(HOLD)
        started.append(k8s.start(folder, "test_hold.py", "--nodes", node, config=config))
        return started[-1]

    yield start
    for process in started:
        process.kill()


def command(k8s, folder, *words, **options):
    (folder := folder / "command").mkdir(exist_ok=True)
    return k8s.run(folder, command=(*runs.SEATRIAL, *words), **options)


@pytest.mark.ml
def test_the_whole_ladder_passes_with_no_shared_storage(k8s, tmp_path):
    outcome = k8s.run(tmp_path)
    assert (outcome.code, outcome.run["verdict"]) == (0, "pass"), outcome.output
    assert all(outcome.statuses[check] in ("pass", "warn") for check in CORE)
    assert all(outcome.check(check)["nodes"] == ["node1", "node2"] for check in CORE[:-1])
    assert "process" in " ".join(outcome.check("recovery.kill_resume")["notes"])
    assert outcome.run["added_env"]["NCCL_DEBUG"] == ["INFO"]
    assert not left(k8s)


def test_plan_creates_nothing_and_names_what_is_missing(k8s, tmp_path):
    outcome = command(k8s, tmp_path, "plan", "--objects", config={"env": {"TOKEN": "hush"}})
    assert outcome.code == 0, outcome.output
    assert all(
        words in outcome.output for words in (k8s.name, "node1, node2", "8 nvidia.com/gpu", "GPU-hours", "kind: Job")
    )
    assert "hush" not in outcome.output
    assert not left(k8s) and not outcome.reports.exists()
    outcome = command(k8s, tmp_path, "plan", config={"namespace": "default"})
    assert outcome.code == 1 and "cannot create pods" in outcome.output


def test_after_sigkill_the_lease_gives_the_gpus_back(k8s, hold):
    process = hold("node1", lease_seconds=10)
    runs.wait_for(lambda: running(k8s))
    process.kill()
    assert len(left(k8s)) == 2
    runs.wait_for(lambda: not left(k8s), 120)


def test_clean_removes_a_dead_run_and_leaves_a_live_one_which_sigterm_ends(k8s, hold, tmp_path):
    dead, live = hold("node1", lease_seconds=40), hold("node2", lease_seconds=40)
    runs.wait_for(lambda: len(running(k8s)) == 2)
    dead.kill()
    outcome = command(k8s, tmp_path, "clean")
    assert outcome.code == 0 and "dead, removed" in outcome.output and "live, left alone" in outcome.output
    assert running(k8s) == ["node2"] and len(left(k8s)) == 2 and live.poll() is None
    live.terminate()
    assert runs.finish(live, tmp_path / "node2").code == 2
    assert not left(k8s)


def test_the_controller_runs_in_a_pod_with_its_service_account(k8s):
    assert k8s.kubeconfig
    args = [*runs.SEATRIAL, "run", "fabric.allocatable", "--target=k8s", "--level=quick", "--report-dir=/tmp/reports"]
    env = [{"name": "AWS_EC2_METADATA_DISABLED", "value": "true"}]
    container = {"name": "c", "image": IMAGE, "args": args, "env": env, "workingDir": "/tmp"}
    spec = {"serviceAccountName": "seatrial", "restartPolicy": "Never", "containers": [container]}
    k8s.api.create(PODS.path(k8s.name), {"metadata": {"name": "controller"}, "spec": spec})
    runs.wait_for(lambda: k8s.pods()[0]["status"]["phase"] in ("Succeeded", "Failed"))
    assert "Verdict:     PASS" in k8s.api.text(PODS.path(k8s.name, "controller", "log"))
