"""metrics.prom, in the text format that node_exporter's textfile collector reads."""

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from ..results import Run


def render_metrics(run: Run) -> str:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"seatrial_{name}", meaning, ["target", *labels], registry=registry)

    gauge("pass", "1 if the verdict is pass.").labels(run.target).set(run.verdict == "pass")
    gauge("last_run_timestamp_seconds", "When the run started.").labels(run.target).set(run.started.timestamp())
    statuses = gauge("check_status", "1 for each check's status.", "check", "status")
    figures = gauge("metric", "A figure that a check measured.", "check", "name", "unit", "node", "labels")
    for check in run.checks:
        statuses.labels(run.target, check.id, check.status).set(1)
        for metric in check.metrics:
            labels = ",".join(f"{name}={value}" for name, value in metric.labels.items())
            figures.labels(run.target, check.id, metric.name, metric.unit, metric.node or "", labels).set(metric.value)
    return generate_latest(registry).decode()
