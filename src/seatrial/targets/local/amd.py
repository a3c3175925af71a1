"""This machine's AMD GPUs, from the kernel's own list, in the order in which ROCm counts them."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from .gpu import Gpu

KFD = "sys/class/kfd/kfd"


def has_rocm() -> bool:
    """A laptop's own graphics show in the kernel's list too."""
    path = os.environ.get("PATH", "") + os.pathsep + os.environ.get("ROCM_PATH", "/opt/rocm") + "/bin"
    return any(shutil.which(tool, path=path) for tool in ("amd-smi", "rocm-smi"))


def find_amd_gpus(root: Path = Path("/"), env: Mapping[str, str] = os.environ) -> list[Gpu]:
    """Each has the id that HIP gives it, which counts among those that ROCR_VISIBLE_DEVICES leaves."""
    found = []
    for node in sorted((root / KFD).glob("topology/nodes/*"), key=lambda path: int(path.name)):
        facts = dict(line.split(" ", 1) for line in _text(node / "properties").splitlines())
        render = f"renderD{facts.get('drm_render_minor')}"
        if int(facts.get("simd_count", 0)) and os.access(root / "dev/dri" / render, os.R_OK | os.W_OK):
            model = _text(root / "sys/class/drm" / render / "device/product_name") or _text(node / "name")
            users = (root / KFD).glob(f"proc/*/vram_{_text(node / 'gpu_id')}")
            busy = next((f"process {path.parent.name}" for path in users if _text(path) not in ("", "0")), None)
            found.append((f"GPU-{int(facts.get('unique_id', 0)):016x}", model, busy))
    if (names := _names(env.get("ROCR_VISIBLE_DEVICES"))) is not None:
        found = [gpu for name in names for index, gpu in enumerate(found) if name in (str(index), gpu[0])]
    gpus = [Gpu(str(index), model, busy, "amd") for index, (_, model, busy) in enumerate(found)]
    names = _names(env.get("HIP_VISIBLE_DEVICES", env.get("CUDA_VISIBLE_DEVICES")))
    return [gpu for gpu in gpus if names is None or gpu.id in names]


def _names(setting: str | None) -> list[str] | None:
    return None if setting is None else [name.strip() for name in setting.split(",")]


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:  # as for a GPU that this cgroup may not use
        return ""
