import sys

from .runtime import run

run(sys.argv[1])
