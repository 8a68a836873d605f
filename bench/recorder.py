#!/usr/bin/env python3
"""What recording costs, in CPU time, on a driver that costs nothing itself."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("RKRE_BUILD", ROOT / "build"))
NATIVE = {"armv7l": "armhf"}.get(os.uname().machine, os.uname().machine)
RECORDER = BUILD / "lib" / "rkre" / NATIVE / "librkre-trace.so"
MIB = 1 << 20
WEIGHTS = 256 * MIB


def measure(folder: Path, arguments: str, keep: str | None) -> dict[str, int]:
    """Runs the program, recorded unless `keep` is None. Its stderr goes to a file, as OUT does."""
    preloads = f"{RECORDER if keep else ''} {BUILD / 'bench' / 'recorder_driver.so'}"
    command = ["env", f"LD_PRELOAD={preloads}", f"RKRE_OUTPUT={folder / 'out'}"]
    command += [f"RKRE_KEEP={keep}", str(BUILD / "bench" / "recorder")]
    with open(folder / "stderr", "w") as stderr:
        text = subprocess.check_output([*command, *arguments.split()], stderr=stderr, text=True)
    figures = {name: int(value) for name, value in map(str.split, text.splitlines())}
    figures["capture_bytes"] = sum(path.stat().st_size for path in folder.glob("out*"))
    if keep and (folder / "out").read_text().count('"event":"done"') != int(arguments.split()[1]):
        raise SystemExit("the capture lacks submits")
    for path in folder.iterdir():
        path.unlink()
    return figures


def report(title: str, figure: float, limit: float, unit: str) -> bool:
    verdict = "" if figure <= limit else "  MISSED"
    print(f"{title:58} {figure:8.3f} {unit} (target: at most {limit:.3f}){verdict}")
    return figure <= limit


def submits(folder: Path) -> list[bool]:
    def best(arguments: str, keep: str | None) -> float:
        return min(measure(folder, arguments, keep)["submit_ns"] for _ in range(5)) / 1000

    bare = best("submits 20000", None)
    words = best("submits 20000", "words") - bare
    printing = best("printing 1000", None) - bare
    return [
        report("recording the words of a one-task submit adds", words, 10, "us"),
        report(
            f"  against fprintf to stderr, which adds {printing:.1f} us", words / printing, 0.1, "x"
        ),
    ]


def weights(folder: Path, pieces: int) -> list[bool]:
    bare = measure(folder, f"weights 1000 {pieces}", None)
    traced = measure(folder, f"weights 1000 {pieces}", "buffers")
    print(f"1,000 runs over 256 MiB of weights in {pieces} buffer{'s' * (pieces > 1)}")
    size_limit = 1.1 * WEIGHTS + traced["changed_bytes"]
    run, one_pass = traced["run_ns"] - bare["run_ns"], min(bare["pass_ns"], traced["pass_ns"])
    memory = traced["peak_bytes"] - bare["peak_bytes"]
    return [
        report("  the capture", traced["capture_bytes"] / MIB, size_limit / MIB, "MiB"),
        report(
            f"  a later run, against a pass of {one_pass / 1e6:.0f} ms", run / one_pass, 0.05, "x"
        ),
        report("  the recorder's memory", memory / MIB, 32 + WEIGHTS / MIB / 100, "MiB"),
    ]


def main() -> int:
    build = os.path.relpath(BUILD, ROOT)
    targets = ["all", f"{build}/bench/recorder", f"{build}/bench/recorder_driver.so"]
    subprocess.run(["make", "-C", ROOT, "-s", f"BUILD={build}", *targets], check=True)
    with tempfile.TemporaryDirectory() as name:
        results = submits(Path(name)) + weights(Path(name), 1) + weights(Path(name), 8)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
