#!/usr/bin/env python3
"""Reading one field of 190,000 tasks from Python, against `jq -c .`. In CPU time."""

import os
import sys
import tempfile
from pathlib import Path

from scale import MOST_MIB, RKRE, SIZES, TASKS_PER_SUBMIT, measure, report, write_capture

SCRIPT = """
import sys, rkre
banks = [task.fields["CNA_CBUF_CON0.DATA_BANK"] for task in rkre.open(sys.argv[1]).tasks]
assert len(banks) == int(sys.argv[2]) and all(banks)
"""


def main() -> int:
    os.environ["PYTHONPATH"] = str(Path(RKRE).parent / "python")
    met = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "capture.jsonl"
        for rows in TASKS_PER_SUBMIT:
            print(f"{SIZES[1]:,} tasks, {rows:,} to a submit")
            write_capture(path, rows, SIZES[1])
            jq = measure(1, "jq", "-c", ".", str(path))
            ours = measure(1, sys.executable, "-c", SCRIPT, str(path), str(SIZES[1]))
            ratio = ours.seconds / jq.seconds
            figure = f"{ours.seconds:.2f} s, {ratio:.2f} x jq's time (target: at most 1)"
            met.append(report("one field of each task", figure, ratio <= 1))
            figure = f"{ours.mib:.0f} MiB (target: under {MOST_MIB})"
            met.append(report("peak memory", figure, ours.mib < MOST_MIB))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
