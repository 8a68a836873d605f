#!/usr/bin/env python3
"""Replays two networks on one processor: one against ONNX Runtime, and one against an older rkre.

    RKNN_RUNTIME=librknnrt.so bench/networks.py [OLDER_RKRE]

The Python that runs this needs onnxruntime. Times are processor times, the least of several runs,
and those of rkre are of the whole command.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from importlib import import_module, util
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
RKRE = Path(os.environ.get("RKRE_BUILD", ROOT / "build")) / "rkre"
NETWORKS = ROOT.parent / "shared/data/networks"
FUSION = NETWORKS / "InJuly7+Fusion_rknn/fusionmodel_480_80.rknn"
MOBILENET = NETWORKS / "dog-qiuqiu+simple-rknn2/mobilenetv2_3588.rknn"
RUNS = 10


def record(rkre: Path, model: Path, capture: Path) -> Path:
    command = [rkre, "probe", "--runtime", os.environ["RKNN_RUNTIME"], "--model", model, "--check"]
    subprocess.run([*map(str, command), "-o", capture], check=True, stdout=subprocess.DEVNULL)
    return capture


def replay(rkre: Path, capture: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([rkre, "replay", capture], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def infer(session: Any) -> float:
    rng = np.random.default_rng(1)
    inputs = {x.name: rng.random(x.shape, np.float32) for x in session.get_inputs()}
    start = time.process_time()
    session.run(None, inputs)
    return time.process_time() - start


def report(name: str, other: str, pairs: list[tuple[float, float]], target: float) -> bool:
    ours, theirs = min(pair[0] for pair in pairs), min(pair[1] for pair in pairs)
    ratio = ours / theirs
    print(
        f"{name}: {ours * 1000:.0f} ms, {other} {theirs * 1000:.0f} ms, ratio {ratio:.2f} "
        f"(target: at most {target}){'' if ratio <= target else '  MISSED'}"
    )
    return ratio <= target


def main() -> int:
    if not (NETWORKS.is_dir() and os.environ.get("RKNN_RUNTIME") and util.find_spec("onnxruntime")):
        print("skipped: this needs ../shared/data, RKNN_RUNTIME and onnxruntime")
        return 0
    onnxruntime = import_module("onnxruntime")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(FUSION.with_suffix(".onnx"), options)
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours.jsonl"), Path(folder, "theirs.jsonl")
        record(RKRE, FUSION, ours)
        pairs = [(replay(RKRE, ours), infer(session)) for _ in range(RUNS)]
        met = report(FUSION.stem, "ONNX Runtime", pairs, 3)
        if len(sys.argv) < 2:
            print(f"{MOBILENET.stem}: skipped, as no older rkre is given")
            return int(not met)
        older = Path(sys.argv[1])
        record(RKRE, MOBILENET, ours)
        record(older, MOBILENET, theirs)
        pairs = [(replay(RKRE, ours), replay(older, theirs)) for _ in range(RUNS)]
        return int(not (report(MOBILENET.stem, "the older rkre", pairs, 0.25) and met))


if __name__ == "__main__":
    sys.exit(main())
