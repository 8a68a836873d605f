"""Generating programs, through the rkre command that came with this package."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import numpy.typing as npt

from rkre._capture import Capture
from rkre._native import PROGRAM, Array, Error, PathName, option_pairs, text
from rkre._records import Record, parse


def run_command(command: list[str], keywords: dict[str, object], folder: Path) -> list[Record]:
    """The lines of --json. An array is passed as a file in `folder`."""
    arguments: list[str | bytes] = [str(PROGRAM), command[0], "--json"]
    for name, value in keywords.items():
        if isinstance(value, np.ndarray):
            keywords[name] = folder / f"{name}.npy"
            np.save(folder / f"{name}.npy", value)
    for name, raw in option_pairs(keywords):
        arguments.append(f"--{name}" if raw is None else f"--{name}=".encode() + raw)
    done = subprocess.run([*arguments, "--", *command[1:]], capture_output=True)
    if done.returncode not in (0, 1):
        message = text(done.stderr).strip().removeprefix("rkre: ").replace(f"{folder}{os.sep}", "")
        raise Error(message or f"rkre {command[0]} ended with status {done.returncode}")
    return [parse(line, Record) for line in done.stdout.splitlines()]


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
    a: npt.ArrayLike | None = None,
    b: npt.ArrayLike | None = None,
    check: bool = False,
    output: PathName | None = None,
    **more: object,
) -> Program:
    """`rkre synth`, of a GEMM by default. Operands are arrays, and several sizes a tuple:

    rkre.synth("conv", input=(16, 8, 8), kernels=32, kernel=(3, 3), pad=(1, 1, 1, 1), check=True)
    """
    for name, value in more.items():
        if isinstance(value, tuple | list):
            more[name] = ("," if name in ("pad", "range") else "x").join(map(str, value))
    with tempfile.TemporaryDirectory(prefix="rkre-") as name:
        folder = Path(name)
        result, output = folder / "c.npy", output or folder / "synth.jsonl"
        keywords = more | {
            "op": op,
            "a_file": None if a is None else np.asarray(a),
            "b_file": None if b is None else np.asarray(b),
            "c_file": result if check else None,
            "check": check,
            "output": output,
        }
        report = run_command(["synth"], keywords, folder)[0]
        capture = Capture(output, dict=more.get("dict"))
        return Program(capture, report, np.load(result) if result.exists() else None)
