from support.runs import ROOT, SEATRIAL, run

from seatrial.config import load_config

CHECKS = """
def test_script(every_node):
    outputs = every_node.script("hello.py", "a b; $HOME")
    assert {node: output.log for node, output in outputs.items()} == dict.fromkeys(every_node.nodes, "a b; $HOME\\n")
def test_twice(every_node):
    first, second = (every_node.script("pid.sh")["local-0"].log for _ in range(2))
    assert first != second
def test_silent_node(every_node):
    every_node.run('[ "$SEATRIAL_NODE" = local-2 ] && kill -9 $(cut -d" " -f4 /proc/$PPID/stat); sleep 1', check=False)
def test_hangs(every_node):
    every_node.run('[ "$SEATRIAL_NODE" != local-2 ] || sleep 600', check=False, timeout=3)
def test_names_a_node(every_node):
    every_node.fail("local-1", "planted")
"""


def test_the_example_appears_in_every_report(tmp_path):
    outcome = run(tmp_path, ROOT / "examples/site", config={"device": "cpu"})
    assert outcome.statuses == {"site.scratch_space": "pass"}, outcome.output
    for report in ("junit.xml", "report.html", "metrics.prom"):
        assert "site.scratch_space" in (outcome.folder / report).read_text()
    assert [metric["node"] for metric in outcome.check("site.scratch_space")["metrics"]] == ["local-0", "local-1"]


def test_scripts_failures_and_silent_nodes(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/test_site.py").write_text(CHECKS)
    (tmp_path / "hello.py").write_text("import sys; print(sys.argv[1])")
    (tmp_path / "pid.sh").write_bytes(b"#!/bin/sh\r\necho $$\r\n")
    outcome = run(tmp_path, "site", config={"device": "cpu", "nodes": {"count": 3}})
    assert list(outcome.statuses.values()) == ["pass", "pass", "unknown", "fail", "fail"], outcome.output
    assert [found["nodes"] for found in outcome.check("site.hangs")["findings"]] == [["local-2"]]
    assert outcome.check("site.names_a_node")["nodes"] == ["local-0", "local-1"]


def test_init_writes_a_config_that_loads_and_replaces_none(tmp_path):
    assert run(tmp_path, command=(*SEATRIAL, "init")).code == 0
    config = load_config(tmp_path / "seatrial.yaml")
    assert (config.target, config.fabric, config.nodes.count) == ("local", "socket", 2)
    (tmp_path / "seatrial.yaml").write_text("strict: true")
    assert run(tmp_path, command=(*SEATRIAL, "init")).code == 4
    assert (tmp_path / "seatrial.yaml").read_text() == "strict: true"
