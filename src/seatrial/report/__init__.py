"""The forms in which a run is shown."""

from pathlib import Path

from ..files import write_atomically
from ..results import Run
from .html import render_html
from .junit import render_junit
from .prometheus import render_metrics


def write_reports(run: Run, folder: Path) -> None:
    """run.json comes last, so that it never says pass beside reports that could not be written."""
    write_atomically(folder / "junit.xml", render_junit(run))
    write_atomically(folder / "report.html", render_html(run))
    write_atomically(folder / "metrics.prom", render_metrics(run))
    write_atomically(folder / "run.json", run.model_dump_json(by_alias=True, indent=1) + "\n")
