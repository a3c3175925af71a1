"""Ray imports this first in each of its processes, before their own long imports."""

from .runtime import collect_garbage_rarely

collect_garbage_rarely()
