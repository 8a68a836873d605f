#!/usr/bin/env python3
"""Planning, emitting and packing, as ratios to plain C that does the same. In CPU time."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("RKRE_BUILD", ROOT / "build"))
TASKS = {
    "emit:one": ("plan and emit, a new shape for every task", 10),
    "emit:many": ("plan and emit, about 30 tasks a shape", 10),
    "move:one": ("only addresses change, 1 task", 1),
    "move:many": ("only addresses change, 32 tasks", 1),
}


def report(name: str, ours: float, plain: float) -> bool:
    """Prints one figure beside its target, and says whether it meets it."""
    if name in TASKS:
        title, limit = TASKS[name]
        met = ours <= limit * plain
        figure = f"{ours:.0f} ns a task, {ours / plain:.2f} x plain C (target: at most {limit})"
    else:
        _, dtype, shape, order = name.split(":")
        title = f"pack {dtype} B of {shape} from {order}"
        met = plain / ours >= 1 / 3
        figure = f"{plain / ours:.2f} of memcpy's speed (target: at least 0.33)"
    print(f"{title:44} {figure}{'' if met else '  MISSED'}")
    return met


def main() -> int:
    program = BUILD / "bench" / "synth"
    folder = os.path.relpath(BUILD, ROOT)
    subprocess.run(
        ["make", "-C", ROOT, "-s", f"BUILD={folder}", f"{folder}/bench/synth"], check=True
    )
    lines = subprocess.run([program], check=True, capture_output=True, text=True).stdout
    rows = [line.split() for line in lines.splitlines()]
    results = [report(name, float(ours), float(plain)) for name, ours, plain in rows]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
