"""Writes the troubleshooting page from the catalog: `python -m seatrial.catalog.page > docs/causes.md`."""

import re
import sys

from .cause import SHIPPED, Cause, read_causes

INTRODUCTION = """\
# Causes

Every cause that a finding can name, and what to do about it. A cause fails its check unless it is marked `unknown`
(nothing was proven), `warn`, or `note` (no fault). [Diagnosis](diagnose.md) shows how to add your own.

`python -m seatrial.catalog.page > docs/causes.md` writes this page from `src/seatrial/catalog/causes/`.
"""


def page() -> str:
    sections = [INTRODUCTION]
    for path in sorted(SHIPPED.glob("*.yaml")):
        heading = re.match(r"# (.+?)[.:](?:\s|$)", path.read_text(encoding="utf-8"))
        rows = [_row(name, cause) for name, cause in sorted(read_causes(path).items())]
        table = "\n".join(["| cause | what it means | what to do |", "| --- | --- | --- |", *rows])
        sections.append(f"## {heading[1] if heading else path.stem}\n\n{table}\n")
    return "\n".join(sections)


def _row(name: str, cause: Cause) -> str:
    mark = "note" if cause.note else cause.severity
    cells = [f"`{name}`" + ("" if mark == "fail" else f" ({mark})"), cause.summary, cause.action]
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    sys.stdout.buffer.write(page().encode())
