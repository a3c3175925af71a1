"""What the ROCm Validation Suite prints. It exits 0 whether or not its actions pass."""

import re
from dataclasses import dataclass

from .log_text import without_colour

SUMMARY_ROW = re.compile(r"^\| *(?P<action>\S.*?) *\| *(?P<module>\w+) *\| *(?P<word>PASS|FAIL) *\|", re.M)
RESULT_LINE = re.compile(
    r"^\[RESULT\] *\[[^]]*\] *\[(?P<action>[^]]+)\]"
    r".*?(?:\b(?:pass|met) *: *(?P<word>true|false)|: *(?P<mem>PASS|FAIL))\b.*",
    re.M | re.I,
)


@dataclass(frozen=True)
class Result:
    action: str
    module: str | None
    passed: bool
    line: str


def parse_rvs(text: str) -> list[Result]:
    """The closing summary's rows. Older versions have none, and give a line for each GPU."""
    text = without_colour(text)
    rows = [Result(row["action"], row["module"], row["word"] == "PASS", row[0]) for row in SUMMARY_ROW.finditer(text)]
    return rows or [
        Result(line["action"], None, (line["word"] or line["mem"]).lower() in ("true", "pass"), line[0])
        for line in RESULT_LINE.finditer(text)
    ]
