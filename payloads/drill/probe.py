"""Reports which of the recovery tools this node's Python has, without importing them."""

from __future__ import annotations

from importlib import util
from typing import Any

from ..launch import nvrx_version
from ..runtime import emit


def main(args: dict[str, Any]) -> None:
    nvrx = nvrx_version()
    wanted = [name for name in args["modules"] if nvrx or not name.startswith("nvidia_resiliency_ext")]
    emit("tools", nvrx=nvrx, modules=[name for name in wanted if util.find_spec(name)])
