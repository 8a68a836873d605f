#!/usr/bin/env python3
"""The time and memory that it takes to learn each chip from captures/. In CPU time."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RKRE = Path(os.environ.get("RKRE_BUILD", ROOT / "build")) / "rkre"
TARGET_SECONDS, TARGET_MIB = 60, 1024


def learn(soc: str, folder: str, *options: str) -> tuple[float, float, str]:
    """CPU seconds, peak MiB and the report's last line."""
    command = [str(RKRE), "learn", str(ROOT / "captures" / soc / "sweep.rkre"), "-o", folder]
    with tempfile.TemporaryFile("w+") as report:
        process = subprocess.Popen([*command, *options], stdout=report)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"rkre learn failed on the {soc}")
        report.seek(0)
        summary = report.read().splitlines()[-1]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, summary


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        seconds, mib, summary = learn("rk3588", folder)
        met = seconds < TARGET_SECONDS and mib < TARGET_MIB
        print(
            f"learn rk3588: {seconds:.1f} s, {mib:.0f} MiB "
            f"(target: under {TARGET_SECONDS} s and {TARGET_MIB} MiB){'' if met else '  MISSED'}"
        )
        print(f"  {summary}")
        seconds, mib, summary = learn("rk3568", folder, "--like", "rk3588", "--dict", folder)
        print(f"learn rk3568, with its register map: {seconds:.1f} s, {mib:.0f} MiB (no target)")
        print(f"  {summary}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
