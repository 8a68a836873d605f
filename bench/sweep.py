#!/usr/bin/env python3
"""A sweep of small shapes against a process for each. In CPU time, children included."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RKRE = Path(os.environ.get("RKRE_BUILD", ROOT / "build")) / "rkre"
RUNTIME = os.environ.get("RKNN_RUNTIME", "")
TARGET = 20
ROUNDS = 3
ROWS, DEPTHS, COLUMNS, TYPES = range(1, 65), (32, 64, 128), (32, 64), ("fp16", "int8")
SHAPES = [(t, m, k, n) for t in TYPES for m in ROWS for k in DEPTHS for n in COLUMNS]


def cpu_seconds(*arguments: object) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    command = [RKRE, *arguments, "--runtime", RUNTIME, "--no-compute", "--keep", "words"]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return used() - before


def sweep(folder: Path) -> float:
    shapes = folder / "shapes"
    shapes.write_text("".join(f"{t} {m}x{k}x{n}\n" for t, m, k, n in SHAPES))
    return cpu_seconds("sweep", "-j1", "--shapes", shapes, "-o", folder) / len(SHAPES)


def processes(folder: Path) -> float:
    sample = SHAPES[::49]
    times = [
        cpu_seconds("probe", "--dtype", t, "-m", m, "-k", k, "-n", n, "-o", folder / "one.jsonl")
        for t, m, k, n in sample
    ]
    return sum(times) / len(sample)


def one_round() -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        return sweep(Path(folder)), processes(Path(folder))


def main() -> int:
    if not RUNTIME:
        print("sweep: skipped, as RKNN_RUNTIME is not set")
        return 0
    rounds = sorted((one_round() for _ in range(ROUNDS)), key=lambda pair: pair[1] / pair[0])
    swept, alone = rounds[ROUNDS // 2]
    met = alone / swept >= TARGET
    print(
        f"sweep of {len(SHAPES)} small shapes: {swept * 1e3:.1f} ms each, against "
        f"{alone * 1e3:.0f} ms for a process each: {alone / swept:.1f} times as fast "
        f"(target: at least {TARGET}){'' if met else '  MISSED'}"
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
