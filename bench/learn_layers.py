#!/usr/bin/env python3
"""Learns the convolution from the RK3588 models in ../shared, with each fifth held back in turn.

With --by-author, the models of one repository are held back together, which is harder.
"""

import csv
import json
import os
import re
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RKRE = Path(os.environ.get("RKRE_BUILD", ROOT / "build")) / "rkre"
NETWORKS = ROOT.parent / "shared/data/networks"
FOLDS = 5
TARGET_SECONDS, TARGET_MIB, TARGET_SHARE = 60, 1024, 0.99
# The sizes, strides and padding of the input, the weights and the output.
GEOMETRY = re.compile(
    r"CNA_(CONV_CON3|DATA_SIZE|WEIGHT_SIZE|PAD_CON0|DMA_CON[12]|FC_DATA_SIZE)|CORE_DATAOUT_SIZE"
    r"|DPU_(DST_SURF_STRIDE|DATA_CUBE_[WHC]|WDMA_SIZE|SURFACE_ADD|RDMA_RDMA_DATA_CUBE)"
)


def learn(training: list[Path], held: list[Path]) -> tuple[list[Any], float]:
    """The fields, and the CPU seconds."""
    options = [word for model in held for word in ("--hold-back", str(model))]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    lines = subprocess.check_output([RKRE, "learn", "--op", "conv", "--json", *options, *training])
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return [json.loads(line) for line in lines.splitlines()], seconds


def score(fields: list[Any]) -> tuple[int, int]:
    """How many held-back tasks have all their geometry right, and how many there are."""
    tasks = max(field.get("held_back", 0) for field in fields)
    geometry = [field for field in fields if GEOMETRY.match(field["name"])]
    if not all(field["formula"] for field in geometry):
        return 0, tasks
    outliers = (outlier for field in geometry for outlier in field.get("outliers", []))
    return tasks - len({(o["layer"], o["task"]) for o in outliers if o["held_back"]}), tasks


def main() -> int:
    if not NETWORKS.is_dir():
        print("skipped: ../shared/data is absent")
        return 0
    with open(NETWORKS / "MANIFEST.tsv") as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    models = [NETWORKS / r["file"] for r in rows if r["soc"] == "rk3588" and ".rknn" in r["file"]]
    units = sorted({model.parent for model in models}) if "--by-author" in sys.argv else models
    right = total = 0
    slowest = 0.0
    for fold in range(FOLDS):
        held = [model for model in models if {model, model.parent} & set(units[fold::FOLDS])]
        fields, seconds = learn([model for model in models if model not in held], held)
        good, tasks = score(fields)
        print(f"  {len(held)} of {len(models)} models held back: {good} of {tasks} tasks right")
        right, total, slowest = right + good, total + tasks, max(slowest, seconds)
    mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    met = slowest < TARGET_SECONDS and mib < TARGET_MIB and right >= TARGET_SHARE * total
    print(
        f"learn --op conv: {right} of {total} tasks ({right / total:.1%}), {slowest:.1f} s, "
        f"{mib:.0f} MiB (target: {TARGET_SHARE:.0%}, under {TARGET_SECONDS} s and {TARGET_MIB} MiB)"
        f"{'' if met else '  MISSED'}"
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
