"""KubeRay's real CRDs on the lab's API server, and the stand-in operator. Import the fixtures, and mark tests `lab`.

KUBERAY_CRDS names a folder of ray.io_{rayclusters,rayjobs}-VERSION.yaml.gz: the files of KubeRay's
ray-operator/config/crd/bases at each version's tag. Without it, the tests are skipped.
"""

import gzip
import os
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml
from lab.ray_operator import Operator
from support.runs import wait_for

from seatrial.targets.k8s.resources import Resource

VERSIONS = ("v1.4.0", "v1.7.0")
KINDS = ("rayclusters", "rayjobs")
CRDS = Resource("apiextensions.k8s.io/v1", "customresourcedefinitions")


@contextmanager
def installed(lab, version):
    """While they are there, every run in the lab takes the KubeRay route."""
    if not (folder := os.environ.get("KUBERAY_CRDS")):
        pytest.skip("KUBERAY_CRDS does not name a folder of KubeRay's CRDs")

    def served():
        return {one["name"] for one in (lab.api.find("/apis/ray.io/v1") or {}).get("resources", [])} & set(KINDS)

    try:
        with lab.inside():
            for kind in KINDS:
                text = gzip.decompress(Path(folder, f"ray.io_{kind}-{version}.yaml.gz").read_bytes())
                lab.api.create(CRDS.path(), yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
            wait_for(lambda: served() == set(KINDS))
        yield
    finally:
        with lab.inside():
            for kind in KINDS:
                lab.api.delete(CRDS.path(name=f"{kind}.ray.io"))
            wait_for(lambda: not served() and not any(lab.api.find(CRDS.path(name=f"{kind}.ray.io")) for kind in KINDS))


@pytest.fixture(scope="module")
def kuberay_crds(k8s_lab):
    with installed(k8s_lab, VERSIONS[-1]):
        yield


@pytest.fixture
def kuberay(kuberay_crds, k8s):
    """The operator of `k8s`'s namespace. With `kuberay.real_ray = False` its pods start in seconds, and hold no Ray."""
    k8s.config["kuberay"] = {"head_requests": {"cpu": "100m"}}
    with Operator(k8s.api, k8s.name) as operator:
        yield operator
