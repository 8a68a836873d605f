#!/usr/bin/env python3
"""lint, diff and the named listing against `jq -c .`, at 19,000 and 190,000 tasks. In CPU time."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RKRE = str(Path(os.environ.get("RKRE_BUILD", ROOT / "build")) / "rkre")
SIZES = (19_000, 190_000)
RUNS = 5  # at the smaller size; the larger one evens out noise by itself
MOST_MIB = 100
MOST_GROWTH = 12
# Many small jobs, and one with as many tasks as a whole shard of a language model.
TASKS_PER_SUBMIT = (10, 19_000)


@dataclass
class Cost:
    seconds: float
    mib: float
    printed: int


def measure_once(command: list[str]) -> Cost:
    """GNU time forks from a small process, so the peak is the command's and not this script's."""
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["time", "-f", "%M", "-o", report.name, *command]
        process = subprocess.Popen(timed, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert process.stdout
        printed = 0
        while chunk := process.stdout.read(1 << 20):
            printed += len(chunk)
        _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) != 0:
            raise SystemExit(f"{' '.join(command)} failed")
        return Cost(usage.ru_utime + usage.ru_stime, int(report.read()) / 1024, printed)


def measure(runs: int, *command: str) -> Cost:
    """The median run."""
    found = [measure_once(list(command)) for _ in range(runs)]
    return sorted(found, key=lambda cost: cost.seconds)[runs // 2]


def one_job(folder: Path, rows: int) -> tuple[list[str], list[str]]:
    """The lines before a GEMM's submit, and those of the submit. int4 takes a task for each row."""
    path = folder / "job.jsonl"
    shape = ["--dtype", "int4", "--layout", "normal", "-m", str(rows), "-k", "256", "-n", "64"]
    subprocess.run([RKRE, "synth", *shape, "-o", path], check=True, capture_output=True)
    lines = path.read_text().splitlines(keepends=True)
    kinds = [json.loads(line).get("event") for line in lines]
    first = kinds.index("submit")
    return lines[:first], lines[first : first + 1 + kinds.count("task")]


def write_capture(path: Path, rows: int, tasks: int) -> None:
    before, (submit, *job) = one_job(path.parent, rows)
    assert tasks % len(job) == 0, len(job)
    with open(path, "w") as out:
        out.writelines(before)
        for number in range(tasks // len(job)):
            out.writelines([json.dumps(json.loads(submit) | {"id": number}) + "\n", *job])
        out.write('{"event":"end"}\n')


def costs(path: Path, runs: int) -> dict[str, Cost]:
    name = str(path)
    found = {
        "lint": measure(runs, RKRE, "lint", name),
        "diff": measure(runs, RKRE, "diff", name, name),
        "dump": measure(runs, RKRE, "dump", name),
    }
    found["diff"].seconds /= 2
    return found


def report(title: str, figure: str, met: bool) -> bool:
    print(f"  {title:34} {figure}{'' if met else '  MISSED'}")
    return met


def judge(jq: Cost, small: dict[str, Cost], large: dict[str, Cost]) -> bool:
    met = []
    print(f"  {'jq -c .':34} {jq.seconds:.2f} s, {jq.printed / jq.seconds / 1e6:.0f} MB/s")
    for name, title in (("lint", "lint"), ("diff", "diff, per input")):
        ratio = small[name].seconds / jq.seconds
        met.append(report(title, f"{ratio:.2f} x jq's time (target: at most 1)", ratio <= 1))
    ratio = (small["dump"].printed / small["dump"].seconds) / (jq.printed / jq.seconds)
    met.append(
        report("dump", f"{ratio:.1f} x jq's bytes a second (target: at least 1)", ratio >= 1)
    )
    for name in ("lint", "diff", "dump"):
        peak, growth = small[name].mib, large[name].seconds / small[name].seconds
        figure = (
            f"{peak:.0f} MiB (target: under {MOST_MIB}); {large[name].mib:.0f} MiB at ten times"
        )
        met.append(report(f"{name}, peak memory", figure, peak < MOST_MIB))
        figure = f"{growth:.1f} x the time (target: at most {MOST_GROWTH})"
        met.append(report(f"{name}, ten times the tasks", figure, growth <= MOST_GROWTH))
    return all(met)


def main() -> int:
    met = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "capture.jsonl"
        for rows in TASKS_PER_SUBMIT:
            print(f"{SIZES[0]:,} tasks, {rows:,} to a submit")
            write_capture(path, rows, SIZES[0])
            jq, small = measure(RUNS, "jq", "-c", ".", str(path)), costs(path, RUNS)
            write_capture(path, rows, SIZES[1])
            met.append(judge(jq, small, costs(path, 1)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
