"""Lint, diff and replay. Each takes an open capture or a path."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rkre._capture import Capture, Layers, layer_list, opened
from rkre._native import Array, IncompleteWarning, Inputs, PathName, call, library, options, scratch
from rkre._records import Kind, Record, Records, take_records

Names = str | Iterable[str] | None
Numbers = int | str | Iterable[int] | None


class Finding(Record):
    """As from `rkre lint --json`: `rule`, `severity`, `submit`, `task`, `message`, `fix`."""

    _shown = ("severity", "rule", "submit", "task", "message")


class Difference(Record):
    """As from `rkre diff --json`: `part`, `name`, and `a` and `b`, each with a `value`."""

    def __repr__(self) -> str:
        return f"Difference({self.name}: {self.a.value} -> {self.b.value})"


class Verdict(Record):
    """One submit, as from `rkre replay --json`."""

    _shown = ("submit", "verdict", "oracle", "task", "reason", "assumptions")


class Replay:
    """What a replay found. It is true when it passed."""

    def __init__(self, verdicts: Records[Verdict], outputs: list[Array]) -> None:
        self.verdicts, self.outputs = verdicts, outputs
        self.oracle: str = verdicts[0].oracle if verdicts else "none"
        self.passed = verdicts.passed
        """Nothing hung, and nothing differs."""
        self.same = {each.verdict for each in verdicts} == {"same"}
        """Every submit was compared with recorded outputs, and wrote them bit for bit."""

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        kinds = ", ".join(dict.fromkeys(each.verdict for each in self.verdicts))
        names = {name for each in self.verdicts for name in each.get("assumptions", ())}
        assumed = f", assuming {', '.join(sorted(names))}" if names else ""
        why = next((f" ({each.reason})" for each in self.verdicts if each.get("reason")), "")
        return f"<Replay: {kinds}{why}; oracle: {self.oracle}{assumed}>"


def _check(
    function: Any, kind: type[Kind], files: list[Capture | PathName], **keywords: object
) -> Records[Kind]:
    opening = {name: keywords.pop(name, None) for name in ("soc", "dict", "model")}
    if function is not library.rkre_input_replay:  # which takes it itself
        opening["cores"] = keywords.pop("cores", None)
    captures = [opened(file, opening) for file in files]
    pointer = call(function, *(each._live() for each in captures), options(keywords))
    records = take_records(pointer, kind)
    for note in records.notes:
        warnings.warn(note, IncompleteWarning, stacklevel=3)
    return records


def _listed(numbers: Numbers) -> str | int | None:
    """As one option, so that an empty list is refused, and does not stand for all."""
    if isinstance(numbers, str) or not isinstance(numbers, Iterable):
        return numbers
    return ",".join(map(str, numbers))


def lint(
    capture: Capture | PathName,
    *,
    driver: str | None = None,
    ignore: Names = None,
    baseline: PathName | None = None,
    strict: bool = False,
    layer: Layers = None,
    **more: object,
) -> Records[Finding]:
    """What would hang or miscompute. Warnings are findings too; `.passed` says that no error is."""
    return _check(
        library.rkre_input_lint,
        Finding,
        [capture],
        driver=driver,
        ignore=ignore,
        baseline=baseline,
        strict=strict,
        layer=layer_list(layer),
        **more,
    )


def diff(
    a: Capture | PathName,
    b: Capture | PathName,
    *,
    only: Names = None,
    ignore: Names = None,
    allow: Names = None,
    allow_file: PathName | None = None,
    layer: Layers = None,
    **more: object,
) -> Records[Difference]:
    """The differences; none when the two are equal. Those that are allowed are still listed."""
    return _check(
        library.rkre_input_diff,
        Difference,
        [a, b],
        only=only,
        ignore=ignore,
        allow=allow,
        allow_file=allow_file,
        layer=layer_list(layer),
        **more,
    )


def replay(
    capture: Capture | PathName,
    *,
    set: Mapping[str, int | str] | Names = None,
    submit: Numbers = None,
    task: Numbers = None,
    layer: Layers = None,
    inputs: "Inputs | None" = None,
    **more: object,
) -> Replay:
    """Runs the capture again, and compares what it writes with what was recorded. `set` stores
    values in fields first; "FIELD=1@3" does so in task 3 alone.

    With `inputs`, an array or a `.npy` file for each input of a `.rknn` model, the result has the
    model's `outputs`. Inputs that are left out are random, so `inputs=[]` will do.
    """
    more |= {
        "set": set,
        "submit": _listed(submit),
        "task": _listed(task),
        "layer": layer_list(layer),
    }
    if inputs is None:
        return Replay(_check(library.rkre_input_replay, Verdict, [capture], **more), [])
    if "tensors" in more or "input" in more:
        raise TypeError("inputs= takes the place of input= and tensors=; see the result's outputs")
    with scratch() as files:
        folder = files.folder / "tensors"
        more |= {"input": files.inputs(inputs), "tensors": folder}
        verdicts = _check(library.rkre_input_replay, Verdict, [capture], **more)
        if lost := sum(each.get("inputs_overflowed", 0) for each in verdicts[:1]):
            message = f"{lost} values of the inputs are too large for the model's type"
            warnings.warn(f"{message}, and became infinite", RuntimeWarning, stacklevel=2)
        count = len(list(folder.glob("output*.npy")))
        return Replay(verdicts, [np.load(folder / f"output{i}.npy") for i in range(count)])
