"""report.html: one file that needs no network."""

from functools import cache
from pathlib import Path

import jinja2

from ..results import Run
from .text import names, printable, why_unproven


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["names"] = names
    return environment.get_template("report.html")


def render_html(run: Run) -> str:
    return printable(_template().render(run=run, findings=run.all_findings(), unproven=why_unproven(run)))
