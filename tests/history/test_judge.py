import json

import pytest
from support.runs import SEATRIAL, run

JUDGE = (*SEATRIAL, "judge")
OWN = "def test_it(every_node):\n    every_node.run('test \"$SEATRIAL_NODE\" = local-0')\n"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def results(stored):
    return [{key: check[key] for key in ("id", "status", "findings", "metrics", "nodes")} for check in stored["checks"]]


@pytest.mark.ml
def test_the_same_config_gives_the_same_results_and_leaves_the_run_alone(ladder, tmp_path):
    before = contents(ladder.folder)
    again = run(tmp_path, ladder.folder, "--report-dir", "reports", command=JUDGE)
    assert again.code == ladder.code, again.output
    assert results(again.run) == results(ladder.run)
    assert (again.run["judged_from"], again.run["started"]) == (ladder.run["run_id"], ladder.run["started"])
    assert contents(ladder.folder) == before


@pytest.mark.ml
def test_a_new_budget_is_applied_and_uncollected_evidence_is_unknown(ladder, tmp_path):
    config = {"device": "cpu", "recovery": {"max_seconds": 0.01}, "training": {"steps": 9}}
    options = "--report-dir", "reports", "--config", "seatrial.yaml"
    again = run(tmp_path, ladder.folder, *options, command=JUDGE, config=config)
    assert (again.code, again.causes("recovery.kill_resume")[0]) == (1, "recovery-too-slow")
    assert again.causes("training.fsdp") == ["evidence-not-collected"]


def test_own_checks_are_judged_again_or_carried_over(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/test_site.py").write_text(OWN)
    first = run(tmp_path, "fabric.allocatable", "site", config={"device": "cpu"})
    stored, folder = first.run, first.folder
    assert first.check("site.it")["findings"][0]["nodes"] == ["local-1"]
    for paths in ([], ["site"]):
        again = run(tmp_path, folder, *paths, command=JUDGE)
        assert (again.code, results(again.run)) == (1, results(stored)), again.output
        assert ("Not judged again" in again.output) == (not paths)
    assert json.loads((folder / "run.json").read_text()) == stored


@pytest.mark.parametrize(("text", "said"), [(None, "no run"), ("{", "cannot be read"), ('{"schema": 9}', "newer")])
def test_a_bad_run_is_named(tmp_path, text, said):
    (tmp_path / "old/evidence").mkdir(parents=True)
    (tmp_path / "old/evidence/config.json").write_text("{}")
    if text:
        (tmp_path / "old/run.json").write_text(text)
    outcome = run(tmp_path, "old", command=JUDGE)
    assert outcome.code == 4
    assert said in outcome.output


def test_strict_reaches_a_carried_warning_and_an_old_pass_does_not_become_latest(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/test_site.py").write_text(OWN)
    waiver = {"cause": "job-failed", "reason": "known", "expires": "2999-01-01"}
    old = run(tmp_path, "fabric.allocatable", "site", config={"device": "cpu", "waivers": [waiver]}).folder
    strict = run(tmp_path, old, "--strict", command=JUDGE)
    assert (strict.code, strict.statuses["site.it"]) == (1, "fail")
    newer = run(tmp_path, "site", config={"device": "cpu"}).folder
    again = run(tmp_path, old, command=JUDGE)
    assert (again.code, again.folder, again.run["verdict"]) == (0, newer, "fail")
