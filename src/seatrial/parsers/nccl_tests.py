"""The tables that nccl-tests and rccl-tests print, read by their header so that every version's columns work."""

import math
import re
from dataclasses import dataclass, field

_START = re.compile(r"# *(?:nThreads?:? |Collective test starting)")
_NAME = re.compile(r"Collective test starting: (\S+)")
_RANK = re.compile(
    r"# +Rank +(\d{1,9}) +(?:Group +\d+ +)?Pid +(\d{1,9}) +on +(\S+) +device +(\d{1,9})(?: +\[(\S+)\] *(.*))?"
)
_HEADER = re.compile(r"# +(size +count .*busbw.*)")
_ROW = re.compile(r"(?<!\S)\d{1,20} +\d{1,20} +[a-z]\w+(?: .*|$)")
_ROW_REST = re.compile(r"\s*\d[\d.e+]* +\d[\d.]* +\d[\d.]* +\S")
_OUT_OF_BOUNDS = re.compile(r"# *Out of bounds values *: *(\d{1,20}) *(\w*)")
_AVERAGE = re.compile(r"# *Avg bus bandwidth *: *(\S+)")
_NCCL_RECORD = re.compile(r"(?:\[[\d :.-]+\] )?[A-Za-z][\w.-]{0,63}:\d+:\d+ \[-?\d+\] .*|[NR]CCL version .*")


@dataclass(frozen=True)
class Rank:
    rank: int
    pid: int
    host: str
    device: int
    gpu: str = ""


@dataclass(frozen=True)
class Timing:
    microseconds: float
    algbw: float
    busbw: float
    wrong: int | None
    """Wrong elements. None if they were not counted: validation was off, or the version prints a rounding error."""
    checked: bool


@dataclass(frozen=True)
class Row:
    size: int
    timings: tuple[Timing, ...]
    """Out of place, then in place."""
    line: int = 0

    @property
    def busbw(self) -> float:
        """The better of the timings, in GB/s."""
        return max(timing.busbw for timing in self.timings)

    @property
    def wrong(self) -> int:
        return sum(timing.wrong or 0 for timing in self.timings)

    @property
    def checked(self) -> bool:
        """Some collectives cannot be checked in place, so one checked timing is enough."""
        return any(timing.checked for timing in self.timings)


@dataclass
class Table:
    name: str | None = None
    line: int = 0
    footer_line: int = 0
    ranks: list[Rank] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    out_of_bounds: int | None = None
    """The footer's count, which is 0 even when nothing was checked."""
    average_busbw: float | None = None
    """The mean over all sizes. Judge `largest` instead."""

    @property
    def hosts(self) -> list[str]:
        return sorted({rank.host for rank in self.ranks})

    @property
    def largest(self) -> Row | None:
        return max(self.rows, key=lambda row: row.size, default=None)

    @property
    def complete(self) -> bool:
        return bool(self.rows) and self.out_of_bounds is not None

    @property
    def checked(self) -> bool:
        return bool(self.rows) and all(row.checked for row in self.rows)

    @property
    def corrupt(self) -> bool:
        return bool(self.out_of_bounds) or any(row.wrong for row in self.rows)


class TableReader:
    """Builds tables from lines. A row is printed in pieces, so NCCL's records can land in the middle of one."""

    def __init__(self) -> None:
        self.tables: list[Table] = []
        self._unfinished_row = ""

    def feed(self, line: str, number: int = 0) -> None:
        line = _NCCL_RECORD.sub("", line)
        if _START.search(line):
            if not self.tables or self.tables[-1].ranks or self.tables[-1].columns:
                self.tables.append(Table(line=number))
            if name := _NAME.search(line):
                self.tables[-1].name = name[1]
        elif rank := _RANK.search(line):
            self._open(number).ranks.append(
                Rank(int(rank[1]), int(rank[2]), rank[3], int(rank[4]), (rank[6] or "").strip())
            )
        elif header := _HEADER.search(line):
            self._open(number).columns = header[1].split()
        elif footer := _OUT_OF_BOUNDS.search(line):
            table = self._open(number)
            table.out_of_bounds, table.footer_line = max(int(footer[1]), footer[2] == "FAILED"), number
        elif self.tables and (average := _AVERAGE.search(line)):
            self.tables[-1].average_busbw = _number(average[1])
        elif self.tables and self.tables[-1].columns:
            self._feed_row(line, number)

    def _open(self, number: int) -> Table:
        if not self.tables or self.tables[-1].out_of_bounds is not None:
            self.tables.append(Table(line=number))
        return self.tables[-1]

    def _feed_row(self, line: str, number: int) -> None:
        if start := _ROW.search(line):
            self._unfinished_row = start[0]
        elif self._unfinished_row and _ROW_REST.match(line):
            self._unfinished_row += " " + line
        else:
            return
        if row := _row(self.tables[-1].columns, self._unfinished_row.split(), number):
            self.tables[-1].rows.append(row)
            self._unfinished_row = ""


def parse_nccl_tests(text: str) -> list[Table]:
    """Every table in the text, finished or not."""
    reader = TableReader()
    for number, line in enumerate(text.split("\n"), 1):
        reader.feed(line, number)
    return reader.tables


def _number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _row(columns: list[str], cells: list[str], line: int) -> Row | None:
    if "redop" in columns[:4] and cells[3:4] and _number(cells[3]) is not None:
        cells = [*cells[:3], "none", *cells[3:]]  # some versions leave it blank for collectives that do not reduce
    timings = []
    for at in (index for index, name in enumerate(columns) if name == "busbw"):
        if len(cells) < at + 2 or len(columns) < at + 2:
            return None
        time, algbw, busbw = map(_number, cells[at - 2 : at + 1])
        if time is None or algbw is None or busbw is None:
            return None
        errors = _number(cells[at + 1])
        wrong = int(errors) if errors is not None and columns[at + 1] == "#wrong" else None
        timings.append(Timing(time, algbw, busbw, wrong, checked=errors is not None))
    return Row(int(cells[0]), tuple(timings), line) if timings else None
