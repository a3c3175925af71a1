"""What this node's own tools say about its fabric devices."""

from __future__ import annotations

import os
import shutil
import subprocess
from typing import Any

from .runtime import emit

EFA_INSTALLER_BIN = "/opt/amazon/efa/bin"


def main(args: dict[str, Any]) -> None:
    tool = shutil.which("fi_info", path=os.environ.get("PATH", "") + os.pathsep + EFA_INSTALLER_BIN)
    if tool is None:
        emit("fi_info", path=None)
        return
    providers, devices = (
        subprocess.run([tool, *options], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", timeout=60)
        for options in (["-l"], ["-p", args["provider"]])
    )
    print(devices.stdout)
    emit("fi_info", path=tool, providers=providers.stdout, devices=devices.stdout, exit_code=devices.returncode)
