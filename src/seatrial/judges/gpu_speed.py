"""Whether each GPU computes and copies as fast as it should."""

from collections.abc import Iterator, Mapping, Sequence

from ..baseline import Baseline
from ..catalog import table
from ..catalog.floors import configured, gpu_floor
from ..catalog.gpus import gpu_model
from ..config.hardware import GpuFigure
from ..evidence import Output
from ..expectations import Expectation
from ..gpu.survey import Host, Probe, Work, probes_of
from ..results import Finding, Judgement
from .common import merge_alike
from .figures import Figure, best_of, judge_figures
from .gpu_probes import unfinished, untested


def gpu_figures(
    works: Sequence[Work], hosts: Sequence[Host], expected: Mapping[str, Expectation], floors: Mapping[GpuFigure, float]
) -> list[Figure]:
    """`works` are the first readings, then their repeats."""
    figures = []
    for work in works:
        transfers = {output.node: output for output in work.transfers.outputs}
        for probe in filter(lambda probe: probe.finished, probes_of(work, hosts)):
            name, state, node = probe.identity["model"], probe.state, probe.host.nodes[0]
            for figure, value, output in _readings(probe, transfers.get(node)):
                entry = table("floors")["gpu_figures"][figure]
                known = gpu_floor(figure, gpu_model(name), state.pcie_max_gb_s if state else None)
                figures.append(
                    Figure(
                        name=f"gpu_{figure}",
                        title=entry["title"],
                        value=value,
                        unit=entry["unit"],
                        nodes=tuple(probe.host.nodes),
                        like={"hardware": name, "kind": expected[node].kind},
                        tolerance=entry["tolerance"],
                        floor=configured(floors.get(figure)) or known,
                        gpu=probe.index,
                        evidence=output.events_path,
                    )
                )
    return best_of(figures)


def judge_gpu_speed(
    works: Sequence[Work],
    hosts: Sequence[Host],
    expected: Mapping[str, Expectation],
    floors: Mapping[GpuFigure, float],
    baseline: Baseline | None,
    *,
    cluster: bool,
) -> Judgement:
    figures = gpu_figures(works, hosts, expected, floors)
    findings = untested(hosts, probes_of(works[0], hosts), expected)
    for work in works:
        findings += missing_readings(work, hosts)
    measured = Judgement(findings=merge_alike(findings), metrics=[figure.metric() for figure in figures])
    return measured + judge_figures(figures, baseline, "gpu-slow", cluster=cluster)


def missing_readings(work: Work, hosts: Sequence[Host]) -> list[Finding]:
    transfers, probes = {output.node: output for output in work.transfers.outputs}, probes_of(work, hosts)
    others_work, findings = any(output.ok for output in transfers.values()), []
    broken = {probe.host.nodes[0] for probe in probes if not probe.finished}
    for probe in probes:
        if probe.host.nodes[0] not in broken:
            output = transfers.get(probe.host.nodes[0])
            read = {figure for figure, _, _ in _readings(probe, output)}
            if not read >= {"matrix", "memory", "sustained", "to_host", "to_device"} or not (output and output.ok):
                findings += unfinished(output or probe.output, probe.host, "the GPUs' speed and copies", others_work)
    return findings


def _readings(probe: Probe, transfers: Output | None) -> Iterator[tuple[GpuFigure, float, Output]]:
    for event in probe.output.find("speed"):
        yield "matrix", event["matrix"], probe.output
        yield "memory", event["memory"], probe.output
    for event in probe.output.find("load"):
        yield "sustained", event["sustained"], probe.output
    for event in transfers.find("transfers") if transfers else []:
        if transfers and event["index"] == probe.index:
            yield "to_device", event["to_device"], transfers
            yield "to_host", event["to_host"], transfers
            if event["peers"]:
                yield "peer", min(event["peers"].values()), transfers
