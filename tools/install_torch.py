"""Installs torch's CPU build where there is no GPU. On Linux, the default one brings gigabytes of CUDA."""

import shutil
import subprocess
import sys
from pathlib import Path

CPU_INDEX = "https://download.pytorch.org/whl/cpu"
PIP = [sys.executable, "-m", "pip"]
TORCH = ["torch", "--constraint", str(Path(__file__).with_name("tested.txt"))]


def main() -> None:
    if sys.platform != "linux" or shutil.which("nvidia-smi"):
        return
    # A build that is installed already, or that pip finds on this machine, is the owner's choice.
    for source in (["--no-index"], ["--index-url", CPU_INDEX, "--retries", "1"]):
        if (
            subprocess.run([*PIP, "install", "--quiet", "--no-deps", *source, *TORCH], capture_output=True).returncode
            == 0
        ):
            return
    print("torch's CPU build cannot be had; the default build will be installed.", file=sys.stderr)


if __name__ == "__main__":
    main()
