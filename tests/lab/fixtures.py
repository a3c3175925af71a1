"""The Kubernetes lab's fixtures, which every test may use. Mark such tests `lab`."""

import os

import pytest


@pytest.fixture(scope="session")
def k8s_lab():
    """Two nodes, shared by the session: put back what you change. K8S_LAB=NAME uses a lab that is already up."""
    from lab.k8s import KubernetesLab
    from support.runs import ROOT

    if name := os.environ.get("K8S_LAB"):
        yield KubernetesLab(name, ROOT / ".lab" / name)
    else:
        with KubernetesLab.start() as lab:
            yield lab


@pytest.fixture
def k8s(k8s_lab):
    """A fresh namespace. The test, and all that it starts, is inside the control plane's network."""
    from lab.k8s import Space

    with k8s_lab.inside(), Space(k8s_lab) as space:
        yield space
