"""Installs what the image lacks into the run's work folder. The image itself is never changed."""

from __future__ import annotations

import fnmatch
import importlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from importlib import metadata, util
from pathlib import Path
from typing import Any

from .runtime import Unmet, added_packages_dir, job_dir, use_added_packages

# An index that is out of reach must cost seconds, and not pip's default of minutes.
PIP_OPTIONS = ["--retries=1", "--timeout=20", "--no-input", "--disable-pip-version-check", "--no-cache-dir"]


def missing(modules: list[str]) -> list[str]:
    importlib.invalidate_caches()
    return [name for name in modules if util.find_spec(name) is None]


def added() -> list[str]:
    """What this run has installed, as NAME==VERSION."""
    folders = [str(folder) for folder in added_packages_dir().glob("[0-9]*")]
    return sorted(f"{one.metadata['Name']}=={one.version}" for one in metadata.distributions(path=folders))


def install(modules: list[str], pins: dict[str, str], untouchable: list[str]) -> None:
    """`pip install --target` ignores what is installed, and would fetch a second torch. So pip plans first."""

    def protected(name: str) -> bool:
        return any(fnmatch.fnmatch(_canonical(name), pattern) for pattern in untouchable)

    present = {_canonical(one.metadata["Name"] or ""): one.version for one in reversed(list(metadata.distributions()))}
    constraints = {name: version for name, version in pins.items() if _canonical(name) not in present}
    constraints |= {name: version for name, version in present.items() if protected(name)}
    limits, report = job_dir() / "constraints.txt", job_dir() / "plan.json"
    limits.write_text("".join(f"{name}=={version}\n" for name, version in constraints.items()))
    _pip(modules, "--dry-run", "--only-binary=:all:", f"--report={report}", f"--constraint={limits}", *modules)
    planned: list[dict[str, Any]] = [one["metadata"] for one in json.loads(report.read_bytes())["install"]]
    wanted = [f"{one['name']}=={one['version']}" for one in planned if not protected(one["name"])]

    added_packages_dir().mkdir(parents=True, exist_ok=True)
    partial = Path(tempfile.mkdtemp(prefix="partial-", dir=added_packages_dir()))
    try:
        if wanted:
            _pip(modules, "--no-deps", "--only-binary=:all:", f"--target={partial}", *wanted)
            partial.rename(added_packages_dir() / str(time.time_ns()))
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    use_added_packages()


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _pip(modules: list[str], *arguments: str) -> None:
    command = [sys.executable, *_pip_program(modules), "install", *PIP_OPTIONS, *arguments]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    print(result.stdout)
    if result.returncode:
        lines = result.stdout.splitlines()
        why = next((line for line in lines if line.lower().startswith("error")), "".join(lines[-1:]))
        if "Retrying" in result.stdout:
            why = "no package index is in reach"
        raise Unmet("package-missing", f"The image lacks {', '.join(modules)}, and pip failed: {why[:300]}")


def _pip_program(modules: list[str]) -> list[str]:
    if util.find_spec("pip"):
        return ["-m", "pip"]
    # Environments made by uv have no pip, but Python carries its wheel, which runs as it is.
    if (bundle := util.find_spec("ensurepip")) and bundle.origin:
        for wheel in Path(bundle.origin).parent.glob("_bundled/pip-*.whl"):
            return [str(wheel / "pip")]
    raise Unmet("package-missing", f"The image lacks {', '.join(modules)}, and has no pip to install with.")
