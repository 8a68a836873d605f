#!/usr/bin/env python3
"""The software NPU's multiply-adds per second on 512x4096x4096, against OpenBLAS's sgemm."""

import os
import platform
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("RKRE_BUILD", ROOT / "build"))
GIGA_MULTIPLY_ADDS = 512 * 4096 * 4096 / 1e9
TARGETS = {"int8": 1 / 2, "fp16": 1 / 8}
VECTORS = {"x86_64": ["avx512", "avx2"], "aarch64": ["neon"]}
# The best kernel for each instruction set. An OpenBLAS that is older than the processor would
# otherwise fall back to a slow one, and flatter us.
KERNELS = {"avx512": "SkylakeX", "avx2": "Haswell"}


def measure(dtype: str, vectors: str, threads: int) -> bool:
    """Prints one line. False when the target is missed."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    if vectors in KERNELS:
        environment["OPENBLAS_CORETYPE"] = KERNELS[vectors]
    command = [str(BUILD / "bench" / "model"), dtype, vectors, str(threads)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"{dtype} {vectors}: {done.stderr.strip()}")
        return "processor has no" in done.stderr
    ours, theirs, kernel = done.stdout.split()
    ratio = float(theirs) / float(ours)
    print(
        f"{dtype} {vectors:6} threads {threads}: {GIGA_MULTIPLY_ADDS / float(ours):6.1f} G/s, "
        f"sgemm ({kernel}) {GIGA_MULTIPLY_ADDS / float(theirs):6.1f} G/s, "
        f"ratio {ratio:.2f} (target: at least {TARGETS[dtype]:.3f})"
        f"{'' if ratio >= TARGETS[dtype] else '  MISSED'}"
    )
    return ratio >= TARGETS[dtype]


def main() -> int:
    build = os.path.relpath(BUILD, ROOT)
    subprocess.run(["make", "-C", ROOT, "-s", f"BUILD={build}", f"{build}/bench/model"], check=True)
    results = [
        measure(dtype, vectors, threads)
        for vectors in VECTORS.get(platform.machine(), ["plain"])
        for threads in sorted({1, len(os.sched_getaffinity(0))})
        for dtype in TARGETS
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
