"""Reads, checks, generates and runs programs for the Rockchip NPU.

    capture = rkre.open("run.jsonl")
    for task in capture.tasks:
        print(task.summary, task.fields["CNA_CBUF_CON0.DATA_BANK"])

A keyword argument is the command's option of that name, with `_` for `-`. A list repeats the
option, True is a switch, and None leaves it out.
"""

from rkre._capture import Capture, Fields, Layer, Task, open
from rkre._checks import Difference, Finding, Replay, Verdict, diff, lint, replay
from rkre._dictionary import Register, register, registers
from rkre._native import Error, IncompleteWarning, version
from rkre._npu import Kernels, Npu, Weights
from rkre._records import Record, Records
from rkre._synth import Program, synth

__version__ = version()
__all__ = [
    "Capture",
    "Difference",
    "Error",
    "Fields",
    "Finding",
    "IncompleteWarning",
    "Kernels",
    "Layer",
    "Npu",
    "Program",
    "Record",
    "Records",
    "Register",
    "Replay",
    "Task",
    "Verdict",
    "Weights",
    "diff",
    "lint",
    "open",
    "register",
    "registers",
    "replay",
    "synth",
]
