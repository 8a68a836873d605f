"""Generating programs, through the rkre command that came with this package."""

import subprocess

import numpy as np

from rkre._capture import Capture
from rkre._native import PROGRAM, Array, Error, Operand, PathName, option_pairs, scratch, text
from rkre._records import Record, parse

# What stands between the numbers of an option that takes several. Any other list is an operand.
_JOINTS = {"input": "x", "kernel": "x", "stride": "x", "dilation": "x", "pad": ",", "range": ","}


def _run(keywords: dict[str, object]) -> Record:
    arguments: list[str | bytes] = [str(PROGRAM), "synth", "--json"]
    for name, raw in option_pairs(keywords):
        arguments.append(f"--{name}" if raw is None else f"--{name}=".encode() + raw)
    done = subprocess.run(arguments, capture_output=True)
    if done.returncode not in (0, 1):
        message = text(done.stderr).strip().removeprefix("rkre: ")
        raise Error(message or f"rkre synth ended with status {done.returncode}")
    return parse(done.stdout.splitlines()[0], Record)


class Program:
    """A generated program."""

    def __init__(self, capture: Capture, report: Record, result: Array | None) -> None:
        self.capture = capture
        self.report = report
        """As from `rkre synth --json`: `tasks`, `oracle`, `warnings`, and with a check `check`."""
        self.result = result
        """What the check computed."""
        self.passed: bool | None = report.check.passed if "check" in report else None
        """None when it was not checked."""

    def __repr__(self) -> str:
        about, check = self.report, self.report.get("check")
        verdict = f"{check.message}; oracle: {check.oracle}" if check else "not checked"
        return f"<Program {about.dtype} {about.op}, {about.soc}, tasks: {about.tasks}; {verdict}>"


def synth(
    op: str | None = None,
    *,
    a: "Operand | None" = None,
    b: "Operand | None" = None,
    check: bool = False,
    output: PathName | None = None,
    **more: object,
) -> Program:
    """`rkre synth`, of a GEMM by default. An operand is an array or a `.npy` file. Several sizes
    are a tuple:

    rkre.synth("conv", input=(16, 8, 8), kernels=32, kernel=(3, 3), pad=(1, 1, 1, 1), check=True)
    """
    with scratch() as files:
        for name, value in more.items():
            if isinstance(value, tuple | list | np.ndarray):
                joint = _JOINTS.get(name)
                more[name] = joint.join(map(str, value)) if joint else files.file(name, value)
        result, output = files.folder / "c.npy", output or files.folder / "synth.jsonl"
        more |= {"op": op, "check": check, "output": output, "c_file": result if check else None}
        more |= {
            f"{name}_file": files.file(name, x) for name, x in (("a", a), ("b", b)) if x is not None
        }
        report = _run(more)
        capture = Capture(output, dict=more.get("dict"))
        return Program(capture, report, np.load(result) if result.exists() else None)
