"""The time and peak memory of the standard level on `local`, and the time of `seatrial --help`. Linux only."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from seatrial.payloads.worker import descendants

SEATRIAL = str(Path(sys.executable).with_name("seatrial"))


def help_seconds() -> float:
    started = time.monotonic()
    subprocess.run([SEATRIAL, "--help"], check=True, capture_output=True)
    return time.monotonic() - started


def proportional_bytes(pid: int) -> int:
    with contextlib.suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024
    return 0


def main() -> int:
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    print(f"--help: {statistics.median(help_seconds() for _ in range(11)):.2f} s (target 0.3)")
    with tempfile.TemporaryDirectory() as reports:
        started, peak = time.monotonic(), 0
        run = subprocess.Popen([SEATRIAL, "run", "--target", "local", "--report-dir", reports, *sys.argv[1:]])
        while run.poll() is None:
            peak = max(peak, sum(map(proportional_bytes, descendants(os.getpid()))))
            with contextlib.suppress(subprocess.TimeoutExpired):
                run.wait(2)
    print(f"ladder: {time.monotonic() - started:.0f} s (target 180), peak PSS {peak / 1e9:.1f} GB (target 6)")
    return run.returncode


if __name__ == "__main__":
    sys.exit(main())
