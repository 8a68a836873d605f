#!/usr/bin/env python3
"""One trial of fuzz against one replay, for an int8 4x32x32 GEMM on the model. In CPU time."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("RKRE_BUILD", ROOT / "build"))
RUNS = 7
MOST_REPLAYS = 3


def measure(folder: Path) -> tuple[float, float]:
    capture = folder / "job.jsonl"
    shape = ["--dtype", "int8", "--layout", "normal", "-m", "4", "-k", "32", "-n", "32"]
    synth = [str(BUILD / "rkre"), "synth", *shape, "--seed", "1", "-o", str(capture)]
    subprocess.run(synth, check=True, capture_output=True)
    command = [BUILD / "bench" / "fuzz", capture, folder / "journal"]
    runs = [subprocess.check_output(command).split() for _ in range(RUNS)]
    return min(float(run[0]) for run in runs), min(float(run[1]) for run in runs)


def main() -> int:
    build = os.path.relpath(BUILD, ROOT)
    targets = [f"{build}/rkre", f"{build}/bench/fuzz"]
    subprocess.run(["make", "-C", str(ROOT), "-s", f"BUILD={build}", *targets], check=True)
    with tempfile.TemporaryDirectory() as folder:
        replay, trial = measure(Path(folder))
    met = trial <= MOST_REPLAYS * replay
    print(f"one replay, in process      {replay / 1000:.1f} us")
    print(
        f"one trial, with its journal {trial / 1000:.1f} us, {trial / replay:.2f} replays "
        f"(target: at most {MOST_REPLAYS}){'' if met else '  MISSED'}"
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
