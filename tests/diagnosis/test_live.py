"""A live check's failure goes through the same engine, and every report shows the same finding."""

import html

import pytest
from support import runs


@pytest.mark.ml
def test_a_failed_check_shows_one_diagnosis_everywhere(tmp_path):
    config = {"target": "local", "device": "cpu", "env": {"GLOO_SOCKET_IFNAME": "absent0"}}
    outcome = runs.run(tmp_path, "fabric.provider", config=config)
    (found,) = outcome.check("fabric.provider")["findings"]
    assert (outcome.code, found["cause"], found["nodes"]) == (1, "wrong-socket-ifname", outcome.run["nodes"])

    path, _, number = found["evidence"][0].rpartition(":")
    assert found["excerpt"] in (outcome.folder / path).read_text().split("\n")[int(number) - 1]
    reports = [html.unescape((outcome.folder / name).read_text()) for name in ("junit.xml", "report.html")]
    for text in (outcome.output, *reports):
        words = " ".join(text.split())
        assert all(part in words for part in (found["cause"], found["message"], *found["nodes"], "absent0"))
