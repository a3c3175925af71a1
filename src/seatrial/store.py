"""Where runs are kept: DIR/<run id>/, with DIR/latest pointing to the newest."""

import secrets
from datetime import datetime
from pathlib import Path

from .errors import UsageError


def new_run_id(started: datetime) -> str:
    """It sorts by time, and is a valid Kubernetes label and name."""
    return f"{started:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def create_run_folder(reports: Path, run_id: str) -> Path:
    """`latest` moves at the start, so that a run that dies cannot leave an earlier pass there."""
    reports = reports.expanduser().absolute()
    folder, latest, link = reports / run_id, reports / "latest", reports / f".latest-{run_id}"
    try:
        # Removing needs no room on a full disk.
        if latest.is_symlink():
            latest.unlink(missing_ok=True)
        (folder / "evidence").mkdir(parents=True)
        link.symlink_to(run_id)
        link.replace(latest)
    except OSError as error:
        raise UsageError(f"cannot write the run to {reports}: {error}") from None
    return folder
