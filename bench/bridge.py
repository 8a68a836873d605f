#!/usr/bin/env python3
"""What `rkre run --device` adds to a submit, in the CPU time of all processes, on a virtual rocket
that computes nothing."""

import json
import os
import resource
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("RKRE_BUILD", ROOT / "build"))
RUN = [str(BUILD / "rkre"), "run"]
PLAIN = [*RUN, "--no-compute", "--"]
BRIDGED = [*RUN, "--no-compute", "--driver", "rocket", "--", *RUN, "--device", "auto", "--"]
SUBMITS = 20000
LIMIT = 3


def cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def submit_us(wrapper: list[str], words: Path, size: int, kinds: int) -> float:
    def best(submits: int) -> float:
        program = [BUILD / "bench" / "bridge", words, size, submits, kinds]
        return min(cpu_seconds([*wrapper, *map(str, program)]) for _ in range(3))

    return (best(SUBMITS) - best(0)) / SUBMITS * 1e6


def write_words(folder: Path) -> Path:
    shape = ["--dtype", "int8", "-m4", "-k32", "-n32", "-o", str(folder / "job")]
    subprocess.run([RUN[0], "synth", *shape], check=True, capture_output=True)
    lines = map(json.loads, (folder / "job").read_text().splitlines())
    words = next(line["words"] for line in lines if line.get("event") == "task").split()
    (folder / "words").write_bytes(b"".join(struct.pack("<Q", int(word, 16)) for word in words))
    return folder / "words"


def main() -> int:
    build = os.path.relpath(BUILD, ROOT)
    make = ["make", "-C", str(ROOT), "-s", f"BUILD={build}", "all", f"{build}/bench/bridge"]
    subprocess.run(make, check=True)
    # On one processor, so that no side pays for waking another.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    cases = [
        ("buffers of 64 KiB", 64 << 10, 1),
        ("buffers of 1 GiB", 1 << 30, 1),
        ("buffers of 1 GiB, 1,000 jobs in turn", 1 << 30, 1000),
        ("buffers of 1 GiB, no job twice", 1 << 30, SUBMITS),
    ]
    missed = False
    with tempfile.TemporaryDirectory() as name:
        words = write_words(Path(name))
        for title, size, kinds in cases:
            plain = submit_us(PLAIN, words, size, kinds)
            added = submit_us(BRIDGED, words, size, kinds) - plain
            # New words need a sync, and so a third call of the driver.
            target = f" (target: at most {LIMIT})" if kinds < SUBMITS else ""
            verdict = "  MISSED" if target and added > LIMIT * plain else ""
            missed |= bool(verdict)
            figure = f"adds {added:5.1f} us to {plain:4.1f}: {added / plain:4.2f} x"
            print(f"{title:38} {figure}{target}{verdict}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
