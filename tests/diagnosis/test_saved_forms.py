"""Seeded properties: the way a log was saved does not change its result, and nothing crashes the parsers."""

import bz2
import gzip
import json
import lzma
import random
import re

import pytest
from support.logs import CASES, DATA, job, outcome, root, run, warn

from seatrial.parsers import log_text
from seatrial.parsers.fi_info import parse_fi_info, parse_providers
from seatrial.parsers.nccl_tests import parse_nccl_tests

LOGS = {name: (case["log"], case["expect_fabric"]) for name, case in CASES.items()}
LOGS |= {path.stem: (path.read_text(), "socket") for path in sorted((DATA / "captures").iterdir())}
HEADER = re.compile(r"([a-z][\w-]*:\d+):\d+ \[\d\] ")


def each_line(change):
    return lambda log: "".join(f"{change(line)}\n" for line in log.splitlines())


def prefixed(prefix):
    return each_line(lambda line: prefix + line)


def go_json(line):
    return json.dumps({"log": line + "\n", "stream": "stdout"}).replace("<", "\\u003c").replace(">", "\\u003e")


ENCODINGS = {
    "crlf": lambda log: log.replace("\n", "\r\n"),
    "cr": lambda log: log.replace("\n", "\r"),
    "bom": lambda log: log.encode("utf-8-sig"),
    "powershell": lambda log: log.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda log: log.encode("utf-16-be"),
    "utf-32": lambda log: log.encode("utf-32"),
    "gzip": lambda log: gzip.compress(log.encode()),
    "gzip-utf-16": lambda log: gzip.compress(log.encode("utf-16")),
    "bzip2": lambda log: bz2.compress(log.encode()),
    "xz": lambda log: lzma.compress(log.encode(), preset=0),
    "broken-bytes": lambda log: b"\xff\xfe\xc3" + log.encode().replace(b"\n", b"\xe2\x82\n\0\0"),
    "no-last-newline": str.rstrip,
    "colours": each_line(lambda line: f"\x1b[1;31m{line}\x1b[0m".replace("NCCL", "\x1b[01m\x1b[KNCCL\x1b[m\x1b[K")),
    "timestamps": prefixed("2026-03-09T14:02:17.123456789Z "),
    "cri": prefixed("2026-03-09T14:02:17.123456789+01:00 stdout F "),
    "srun": prefixed("  8: "),
    "srun-heterogeneous": prefixed("P1 8: "),
    "torchrun": prefixed("[default0]:"),
    "mpirun": prefixed("[1,0]<stdout>:"),
    "mpirun-5": prefixed("[prterun-login-77@1,0]<stderr>: "),
    "ray": prefixed("\x1b[36m(WorkerDict pid=610)\x1b[0m "),
    "compose": prefixed("trainer-1  | "),
    "docker-json": each_line(go_json),
    "fluent-json": each_line(lambda line: json.dumps({"time": 1, "record": {"message": line}}).replace("/", "\\/")),
    "cloudwatch": lambda log: json.dumps({"events": [{"message": line} for line in log.splitlines()]}),
    "unknown-prefix": prefixed("  | 1732779731 | "),
    "progress-bars": each_line(lambda line: f" 10%|#   | 1/10 [00:01<00:09]\r{line}"),
    "blank-lines": lambda log: "$ cat job.log\n\n" + log.replace("\n", "\n\n"),
}
# These name a host, so they can name a culprit where the clean log cannot.
NAMING = {
    "kubectl": prefixed("[pod/pod-7/main] 2026-03-09T14:02:17.123456789Z "),
    "pdsh": prefixed("pod-7: "),
    "ray-ip": prefixed("(RayTrainWorker pid=610, ip=pod-7) ".replace("pod-7", "10.9.9.9")),
    "kubernetes-json": each_line(lambda line: json.dumps({"log": line, "kubernetes": {"pod_name": "pod-7"}})),
}


@pytest.mark.parametrize("form", ENCODINGS)
def test_no_prefix_or_encoding_changes_a_result(form):
    for name, (log, fabric) in LOGS.items():
        assert outcome(run(ENCODINGS[form](log), fabric)) == outcome(run(log, fabric)), name


@pytest.mark.parametrize("form", NAMING)
def test_a_prefix_that_names_a_host_changes_only_unnamed_culprits(form):
    for name, (log, fabric) in LOGS.items():
        verdict, transport, findings = outcome(run(NAMING[form](log), fabric))
        findings = [
            (cause, [n for n in nodes if n not in ("pod-7", "10.9.9.9")], sure) for cause, nodes, sure in findings
        ]
        assert (verdict, transport, findings) == outcome(run(log, fabric)), name


def interleaved(log, rng):
    streams = {}
    for line in log.splitlines(keepends=True):
        streams.setdefault(header[1] if (header := HEADER.search(line)) else None, []).append(line)
    turns = [key for key, lines in streams.items() for _ in lines]
    rng.shuffle(turns)
    return "".join(streams[key].pop(0) for key in turns)


def glued(log, rng):
    return re.sub(rf"\n(?={HEADER.pattern}NCCL INFO)", lambda _: rng.choice(["", "\n"]), log)


def with_cut_copies(log, rng):
    """As when a shipper starts reading in the middle of a line."""
    return "".join(
        line + (line[rng.randrange(1, 4) :] if "Using network" in line and HEADER.match(line) else "")
        for line in log.splitlines(keepends=True)
    )


@pytest.mark.parametrize("change", [interleaved, glued, with_cut_copies])
@pytest.mark.parametrize("seed", range(8))
def test_no_interleaving_changes_a_result(change, seed):
    rng = random.Random(seed)
    for name, (log, fabric) in LOGS.items():
        assert outcome(run(change(log, rng), fabric)) == outcome(run(log, fabric)), name


def test_the_size_of_a_block_changes_neither_a_result_nor_a_line_number(monkeypatch):
    logs = [(log, fabric) for log, fabric in LOGS.values() if "FI_EP" not in log]
    whole = [run(log, fabric) for log, fabric in logs]
    monkeypatch.setattr(log_text, "BLOCK_BYTES", 2500)
    assert [run(log, fabric) for log, fabric in logs] == whole


@pytest.mark.parametrize("name", [name for name, (log, fabric) in LOGS.items() if name[:2] != "ok"])
def test_cutting_a_failing_log_after_its_error_never_makes_it_pass(name):
    log, fabric = LOGS[name]
    result = run(log, fabric)
    if result.verdict != "fail":
        assert result.verdict == "unknown" or "sockets" in name
        return
    number = int(result.findings[0].evidence[0].rpartition(":")[2])
    start, rng = len("\n".join(log.split("\n")[:number])), random.Random(name)
    for end in [start, *(rng.randint(start, len(log)) for _ in range(12))]:
        assert run(log[:end], fabric).verdict != "pass", end


def mangled(rng):
    data = bytearray("".join(rng.choice(list(LOGS.values()))[0][:3000] for _ in range(2)).encode())
    junk = [b"\n", b"\r", b"{", b'{"log": ', b"\x1b[", b"9" * 5000, b":", b"\\ud800", b"\0", rng.randbytes(9), b""]
    for _ in range(rng.randrange(60)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.randrange(12)] = rng.choice(junk)
    return rng.choice([b"", b"", b"", b"\x1f\x8b", b"\xff\xfe", b'{"a":' * 3000]) + bytes(data)


@pytest.mark.parametrize("seed", range(5))
def test_no_input_crashes_the_parsers(seed):
    rng = random.Random(seed)
    for _ in range(60):
        data = mangled(rng)
        result = run(data, rng.choice([None, "efa", "ib", "socket"]))
        assert json.loads(result.model_dump_json())["verdict"] == "pass" or result.findings
        for parse in (parse_fi_info, parse_providers, parse_nccl_tests):
            parse(data.decode(errors="replace"))


def test_an_archive_that_is_cut_off_never_passes_but_still_shows_its_errors():
    filler = "".join(f"step {step}\n" for step in range(9999))
    assert root(run(gzip.compress((job() + filler).encode())[:-900])) == ("log-unreadable", [])
    failing = job() + warn(1, "Duplicate GPU detected") + filler
    assert root(run(gzip.compress(failing.encode())[:-900])) == ("duplicate-gpu", ["gpu-b"])


@pytest.mark.parametrize("filler", ["x", "step 1 ", "Error: ", "\r 10%|#"])
def test_an_error_deep_in_a_huge_line_is_found(filler):
    padding = filler * (1_500_000 // len(filler))
    error = warn(1, "Duplicate GPU detected").strip()
    found = run(f"{job()}{padding} {error} {padding}\n").findings[0]
    assert (found.cause, found.nodes, found.evidence) == ("duplicate-gpu", ["gpu-b"], ["job.log:13"])
    assert len(found.excerpt) <= 600
