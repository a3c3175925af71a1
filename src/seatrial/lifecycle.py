"""A run from start to end: its folder, its clean-up, and its reports."""

import time
from datetime import datetime, timezone
from importlib.metadata import version

from .catalog import finding
from .config import Config
from .errors import FindingsError
from .recorder import Recorder
from .report import write_reports
from .report.progress import Progress
from .report.text import summary
from .results import Run, verdict_of
from .store import create_run_folder, new_run_id
from .trial import Trial
from .waiting import Waiter


class Lifecycle:
    def __init__(self, config: Config, progress: Progress, left_out: list[str]) -> None:
        self._progress, self._clock = progress, time.monotonic()
        self._unwritten: OSError | None = None
        started = datetime.now(timezone.utc)
        self.run = Run(
            run_id=new_run_id(started),
            version=version("seatrial"),
            target=config.target,
            level=config.level,
            strict=config.strict,
            started=started,
            left_out=left_out,
        )
        self.folder = create_run_folder(config.report_dir, self.run.run_id)
        self.trial = Trial(config, self.run, Recorder(self.folder), Waiter(progress.show))
        progress.say(f"seatrial {self.run.run_id}: target {config.target}, level {config.level}")

    @property
    def passed(self) -> bool:
        return self.run.verdict == "pass" and self._unwritten is None

    def save(self) -> None:
        """Called after every check, so that a killed run leaves a true report."""
        self.run.seconds = round(time.monotonic() - self._clock, 3)
        self.run.verdict = verdict_of(self.run)
        try:
            write_reports(self.run, self.folder)
            self._unwritten = None
        except OSError as error:
            self._unwritten = error

    def finish(self) -> None:
        self._progress.begin("clean-up")
        try:
            self.trial.close()
        except FindingsError as error:
            self.run.findings += error.findings
        except Exception as error:
            self.run.findings.append(finding("cleanup-failed", f"{type(error).__name__}: {error}"))
        self._progress.end()
        self.run.finished = True
        self.save()

    def summarise(self) -> None:
        self._progress.say("\n" + summary(self.run))
        if self._unwritten:
            self._progress.say(f"The report could not be written, so the exit status is 1: {self._unwritten}")
        else:
            self._progress.say(f"Report:      {self.folder / 'report.html'}")
