#!/usr/bin/env python3
"""The peak memory of replay with 1 GiB of weights, and of asm at 190,000 tasks."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from scale import RKRE, SIZES, TASKS_PER_SUBMIT, measure_once, report, write_capture

MOST_OF_BUFFERS = 1.5
MOST_ASM_MIB = 300


def replay(folder: Path) -> bool:
    path = folder / "weights.jsonl"
    shape = ["--dtype", "int8", "-m", "1", "-k", "8192", "-n", "131072", "--seed", "1"]
    subprocess.run([RKRE, "synth", *shape, "-o", path], check=True, capture_output=True)
    events = [json.loads(line) for line in path.read_text().splitlines()]
    buffers = sum(event["size"] for event in events if event.get("event") == "buffer") / 2**20
    mapped = Path(f"{path}.data").stat().st_size / 2**20
    own = measure_once([RKRE, "replay", str(path)]).mib - mapped
    figure = f"{own:.0f} MiB, {own / buffers:.2f} x the buffers (target: at most {MOST_OF_BUFFERS})"
    return report("replay, besides the side file", figure, own <= MOST_OF_BUFFERS * buffers)


def assemble(folder: Path, rows: int) -> bool:
    capture, listing = folder / "capture.jsonl", folder / "capture.s"
    write_capture(capture, rows, SIZES[1])
    with open(listing, "w") as out:
        subprocess.run([RKRE, "dump", "--asm", capture], check=True, stdout=out)
    met = []
    runs: dict[str, list[str]] = {"asm": [], "asm --base": ["--base", str(capture)]}
    for title, options in runs.items():
        peak = measure_once([RKRE, "asm", str(listing), *options]).mib
        figure = f"{peak:.0f} MiB (target: under {MOST_ASM_MIB})"
        met.append(report(f"{title}, {rows:,} to a submit", figure, peak < MOST_ASM_MIB))
    return all(met)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        met = [replay(Path(folder))]
        met += [assemble(Path(folder), rows) for rows in TASKS_PER_SUBMIT]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
