"""Runs a team's own script: with this Python if it is one, else as its first line says, else with sh."""

from __future__ import annotations

import os
import shlex
import sys
from typing import Any

from .runtime import job_dir


def main(args: dict[str, Any]) -> None:
    path = job_dir() / "script" / args["name"]
    path.parent.mkdir()
    path.write_text(args["text"], encoding="utf-8")
    first = args["text"].partition("\n")[0]
    # Naming the interpreter works where the scratch folder is mounted noexec.
    interpreter = shlex.split(first[2:]) if first.startswith("#!") else ["sh"]
    argv = [*([sys.executable] if path.suffix == ".py" else interpreter), str(path), *args["arguments"]]
    os.execvp(argv[0], argv)
