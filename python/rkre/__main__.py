"""`python -m rkre` is the rkre command that came with this package."""

import os
import sys

from rkre._native import PROGRAM


def main() -> None:
    os.execv(PROGRAM, ["rkre", *sys.argv[1:]])


if __name__ == "__main__":
    main()
