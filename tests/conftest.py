import os
from importlib.util import find_spec

import pytest
from lab.fixtures import k8s, k8s_lab  # noqa: F401

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Real workloads share their fixtures and need the cores, so they run one at a time, beside the other tests."""
    for item in items:
        if item.get_closest_marker("ml") or item.get_closest_marker("lab"):
            item.add_marker(pytest.mark.xdist_group("workloads"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("ml") and not all(map(find_spec, ("torch", "ray", "trl"))):
        pytest.skip('needs the ML stack: pip install -e ".[local]"')


@pytest.fixture(scope="session")
def ladder(tmp_path_factory):
    """One real, healthy run of the whole ladder on `local`, for all tests to read. Mark them `ml`."""
    from support.runs import run

    return run(tmp_path_factory.mktemp("ladder"), config={"device": "cpu"})
