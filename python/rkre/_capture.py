"""An open file, its tasks and its layers."""

import ctypes
import itertools
import operator
import os
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, overload

from rkre._native import (
    Array,
    Error,
    Handle,
    IncompleteWarning,
    Inputs,
    PathName,
    call,
    encode,
    library,
    options,
    scratch,
    take_array,
    text,
)
from rkre._records import Record, take_records


class Layer(Record):
    """A node of the network, as from `rkre layers --json`."""

    _shown = ("index", "op", "name", "device", "task_count")


Layers = Layer | int | str | Iterable[Layer | int | str] | None


def layer_list(layers: Layers) -> str | None:
    """As one option, so that an empty list is refused, and does not stand for all."""
    if layers is None:
        return None
    if isinstance(layers, Layer):
        return str(layers.index)
    if isinstance(layers, str) or not isinstance(layers, Iterable):
        return str(layers)
    return ",".join(layer_list(each) or "" for each in layers)


class Fields(Mapping[str, int]):
    """A task's fields by name. Like `rkre reg`, it takes short names and any case."""

    def __init__(self, task: "Task", read: Any) -> None:
        self._task, self._read = task, read

    def __getitem__(self, name: str) -> int:
        value = ctypes.c_int64()
        try:
            call(self._read, self._task._live(), encode(name), ctypes.byref(value))
        except Error as error:
            raise KeyError(str(error)) from None
        return value.value

    def __iter__(self) -> Iterator[str]:
        return iter(self._task.capture.field_names)

    def __len__(self) -> int:
        return len(self._task.capture.field_names)

    def __repr__(self) -> str:
        return f"Fields({ {name: value for name, value in self.items() if value} }, the rest 0)"


class Task(Handle):
    """One task, with the registers that it runs with."""

    _free = library.rkre_snapshot_free

    def __init__(self, capture: "Capture", pointer: int | None) -> None:
        self.capture, self._pointer = capture, pointer

    @property
    def submit(self) -> int:
        return int(library.rkre_snapshot_submit(self._live()))

    @property
    def index(self) -> int:
        """Its place in the submit's task buffer, as `rkre dump` shows it."""
        return int(library.rkre_snapshot_index(self._live()))

    @property
    def core(self) -> int:
        return int(library.rkre_snapshot_core(self._live()))

    @property
    def words(self) -> list[int]:
        """Its 64-bit regcmds, the trailer included."""
        count = ctypes.c_size_t()
        words = library.rkre_snapshot_words(self._live(), ctypes.byref(count))
        return list(words[: count.value])

    @property
    def fields(self) -> Fields:
        """The number that each field holds, whichever task wrote it."""
        return Fields(self, library.rkre_snapshot_field)

    @property
    def quantities(self) -> Fields:
        """What those numbers stand for: the size, where a field holds it minus one."""
        return Fields(self, library.rkre_snapshot_quantity)

    @property
    def summary(self) -> str:
        """What it computes, in a line."""
        room = ctypes.create_string_buffer(library.rkre_snapshot_summary(self._live(), None, 0) + 1)
        library.rkre_snapshot_summary(self._live(), room, len(room))
        return text(room.value)

    @property
    def layer(self) -> Layer | None:
        """None when the file has no graph, or the task is no part of it."""
        index = library.rkre_snapshot_layer(self._live())
        return self.capture.layers[index] if index >= 0 else None

    def tensor(self, operand: str) -> Array | None:
        """Its "input", "weights", "output", "bs", "bn" or "ew", untiled, as `rkre extract` gives
        it. None when the task has no such operand."""
        array = ctypes.c_void_p()
        found = call(
            library.rkre_snapshot_tensor, self._live(), encode(operand), ctypes.byref(array)
        )
        return take_array(array) if found else None

    def __repr__(self) -> str:
        if self._pointer is None:
            return "<Task, closed>"
        return f"<Task {self.index} of submit {self.submit}, core {self.core}: {self.summary}>"


class _Walk(Handle):
    _free = library.rkre_walk_free

    def __init__(self, capture: "Capture") -> None:
        self._pointer = call(library.rkre_walk_create, capture._live())


class Tasks:
    """The tasks that run, in order. Each loop over them reads the file anew."""

    def __init__(self, capture: "Capture") -> None:
        self._capture = capture

    def __iter__(self) -> Iterator[Task]:
        task = ctypes.c_void_p()
        with _Walk(self._capture) as walk:
            while call(library.rkre_walk_next, walk._live(), ctypes.byref(task)):
                yield Task(self._capture, task.value)
            if cut := library.rkre_walk_cut(walk._live()):
                warnings.warn(text(cut), IncompleteWarning, stacklevel=2)

    @overload
    def __getitem__(self, position: int) -> Task: ...
    @overload
    def __getitem__(self, position: slice) -> list[Task]: ...
    def __getitem__(self, position: int | slice) -> Task | list[Task]:
        """Reads up to that task. For many, or for their number, take `list(capture.tasks)`."""
        if isinstance(position, slice):
            ends = position.start, position.stop, position.step
            if any(end is not None and end < 0 for end in ends):
                return list(self)[position]
            return list(itertools.islice(self, *ends))
        if operator.index(position) >= 0:
            found = self[position : position + 1]
        else:
            last = deque(self, -int(position))
            found = [last[0]] if len(last) == -position else []
        if not found:
            raise IndexError(f"{self._capture.path} runs too few tasks to have tasks[{position}]")
        return found[0]

    def __bool__(self) -> bool:
        return bool(self[:1])

    def __repr__(self) -> str:
        return f"<Tasks of {self._capture.path!r}>"


class Capture(Handle):
    """A capture, a `.rknn` model, a member of a pack, or another project's dump."""

    _free = library.rkre_input_free

    def __init__(self, path: PathName, **keywords: object) -> None:
        self.path = os.fsdecode(path)
        self._pointer = call(library.rkre_input_open, encode(self.path), options(keywords))
        self.soc = text(library.rkre_input_soc(self._pointer))

    @property
    def tasks(self) -> Tasks:
        return Tasks(self)

    @cached_property
    def layers(self) -> list[Layer]:
        """The network's nodes, by index. An `Error` when the file has no graph."""
        return take_records(call(library.rkre_input_layers, self._live()), Layer)

    @cached_property
    def summary(self) -> Record:
        """The figures of `rkre dump --summary`."""
        return take_records(call(library.rkre_input_summary, self._live()), Record)[0]

    @cached_property
    def field_names(self) -> list[str]:
        names = (library.rkre_input_field_name(self._live(), i) for i in itertools.count())
        return [text(name) for name in itertools.takewhile(bool, names)]

    def tensor(self, operand: str, *, submit: int | None = None, task: int | None = None) -> Array:
        """An operand of one task, or without `task` the "a", "b" or "c" of a whole GEMM."""
        array = ctypes.c_void_p()
        given = options({"submit": submit, "task": task})
        arguments = self._live(), encode(operand), given, ctypes.byref(array)
        call(library.rkre_input_tensor, *arguments, absent=Error)
        return take_array(array)

    def layer_output(self, layer: Layer | int | str, inputs: Inputs = (), **more: object) -> Array:
        """Replays, and gives what that layer wrote, dequantized and NCHW. A `.rknn` model runs on
        `inputs`, or on random ones."""
        with scratch() as files:
            more |= {"layer": layer_list(layer), "input": files.inputs(inputs)}
            array = call(library.rkre_input_layer_output, self._live(), options(more))
        return take_array(ctypes.c_void_p(array))

    def __repr__(self) -> str:
        return f"<Capture {self.path!r}, {self.soc}{', closed' * (self._pointer is None)}>"


def open(
    path: PathName,
    *,
    soc: str | None = None,
    dict: PathName | None = None,
    model: PathName | None = None,
    cores: int | None = None,
) -> Capture:
    """Opens any FILE that the commands take. `model` names the layers in a trace of that `.rknn`.
    Of a `.rknn` itself it gives the program for `cores` cores: 1 by default, and 0 for all."""
    return Capture(path, soc=soc, dict=dict, model=model, cores=cores)


def opened(file: Capture | PathName, keywords: Mapping[str, object]) -> Capture:
    """A path is opened with `keywords`, which an open capture can no longer take."""
    if not isinstance(file, Capture):
        return Capture(file, **keywords)
    if given := [name for name, value in keywords.items() if value is not None]:
        raise TypeError(f"{file.path} is open already; pass {given[0]}= to rkre.open")
    return file
