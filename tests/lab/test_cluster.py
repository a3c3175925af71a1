import pytest
from lab.k8s import IMAGE
from support.runs import wait_for

from seatrial.targets.k8s.resources import PODS

pytestmark = pytest.mark.lab


def test_a_pod_runs_this_python_through_the_entrypoint_and_sees_shared_storage(k8s):
    storage = k8s.shared_storage()
    script = "import os, yaml; open('/shared/out', 'w').write(os.environ['LAB_ENTRYPOINT'])"
    container = {"name": "c", "image": IMAGE, "args": ["python3", "-c", script]}
    container["volumeMounts"] = [{"name": "shared", "mountPath": storage["path"]}]
    volumes = [{"name": "shared", "persistentVolumeClaim": {"claimName": storage["claim"]}}]
    spec = {"restartPolicy": "Never", "containers": [container], "volumes": volumes}
    k8s.api.create(PODS.path(k8s.name), {"metadata": {"name": "one"}, "spec": spec})
    wait_for(lambda: k8s.pods()[0]["status"]["phase"] in ("Succeeded", "Failed"))
    assert (k8s.shared / "out").read_text() == "ran"
