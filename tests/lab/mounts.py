"""Prints the folders that a container needs in order to run this Python, its packages and this checkout."""

import sys
from pathlib import Path

wanted = {Path(name) for name in ("/usr", sys.base_prefix, sys.prefix, *sys.path) if Path(name).is_dir()}
wanted.add(Path(__file__).resolve().parents[2])
# A package folder that a .pth file adds may have programs beside it.
wanted |= {folder.parents[2] for folder in wanted if folder.name == "site-packages"}
print(*sorted(folder for folder in wanted if not wanted.intersection(folder.parents)))
