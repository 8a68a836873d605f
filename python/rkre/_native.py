"""librkre through ctypes: its prototypes, errors, options and handles."""

import ctypes
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from types import TracebackType
from typing import Any, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
PathName = str | os.PathLike[str]
Operand: TypeAlias = "npt.ArrayLike | PathName"
Inputs: TypeAlias = "Iterable[Operand] | PathName"

_PREFIX = Path(__file__).parent / "prefix"
PROGRAM = _PREFIX / "bin" / "rkre"
library = ctypes.CDLL(str(_PREFIX / "lib" / "librkre.so.0"))

# Each function's result and arguments. `E` is the rkre_error that `call` supplies.
P, S, E = c_void_p, c_char_p, c_char_p
PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "version": (S,),
    "npu_open": (P, P, E),
    "npu_close": (None, P),
    "npu_get_info": (None, P, P),
    "weights_create_fused": (P, P, c_int, c_uint32, c_uint32, P, c_int, P, E),
    "weights_create_conv": (P, P, c_int, P, P, P, E),
    "weights_destroy": (None, P),
    "matmul_add": (c_int, P, c_uint32, P, P, P, E),
    "convolved_size": (c_int, P, c_uint32, c_uint32, P, E),
    "convolve": (c_int, P, c_uint32, c_uint32, P, P, P, E),
    "to_bf16": (None, P, P, c_size_t),
    "input_open": (P, S, P, E),
    "input_free": (None, P),
    "input_layers": (P, P, E),
    "input_soc": (S, P),
    "input_field_name": (S, P, c_size_t),
    "input_summary": (P, P, E),
    "input_lint": (P, P, P, E),
    "input_diff": (P, P, P, P, E),
    "input_replay": (P, P, P, E),
    "input_tensor": (c_int, P, S, P, P, E),
    "input_layer_output": (P, P, P, E),
    "look_up": (P, S, P, E),
    "walk_create": (P, P, E),
    "walk_free": (None, P),
    "walk_next": (c_int, P, P, E),
    "walk_cut": (S, P),
    "snapshot_free": (None, P),
    "snapshot_submit": (c_uint32, P),
    "snapshot_index": (c_uint32, P),
    "snapshot_core": (c_uint32, P),
    "snapshot_layer": (c_int64, P),
    "snapshot_words": (POINTER(c_uint64), P, P),
    "snapshot_summary": (c_int, P, S, c_size_t),
    "snapshot_field": (c_int, P, S, P, E),
    "snapshot_quantity": (c_int, P, S, P, E),
    "snapshot_tensor": (c_int, P, S, P, E),
    "records_free": (None, P),
    "records_count": (c_size_t, P),
    "records_passed": (c_int, P),
    "records_notes": (S, P),
    "records_json": (S, P, c_size_t),
    "array_free": (None, P),
    "array_type": (S, P),
    "array_shape": (POINTER(c_uint64), P, P),
    "array_items": (P, P, P),
}
for _name, (_result, *_arguments) in PROTOTYPES.items():
    _function = getattr(library, "rkre_" + _name)
    _function.restype, _function.argtypes = _result, _arguments

_ErrorText = ctypes.c_char * 1024


class Error(Exception):
    """What the rkre command would report with status 2: the file, the place and the cause."""


class IncompleteWarning(UserWarning):
    """A result covers less than it seems to, as when the capture stops short."""


def text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def version() -> str:
    return text(library.rkre_version())


def call(function: Any, *arguments: object, absent: type[Exception] | None = None) -> Any:
    """Calls with an rkre_error, and raises it on NULL or -1; on 0 too, as `absent`."""
    error = _ErrorText()
    result = function(*arguments, error)
    if result is None or result == -1:
        raise Error(text(error.value))
    if absent and result == 0:
        raise absent(text(error.value))
    return result


def encode(value: object) -> bytes:
    raw = os.fsencode(value if isinstance(value, bytes | os.PathLike) else str(value))
    if b"\0" in raw:
        raise ValueError(f"embedded null byte in {value!r}")
    return raw


def _stored(value: object) -> object:
    return int(value) if isinstance(value, bool | np.bool_) else value


def option_pairs(keywords: Mapping[str, object]) -> Iterator[tuple[str, bytes | None]]:
    """Keyword arguments as a command's options. A mapping gives NAME=VALUE for each item."""
    for keyword, given in keywords.items():
        name = keyword.replace("_", "-")
        if isinstance(given, Mapping):
            given = [f"{key}={_stored(x)}" for key, x in given.items()]
        if isinstance(given, str | bytes) or not isinstance(given, Iterable):
            given = [given]
        for value in given:
            if isinstance(value, bool | np.bool_):
                yield from [(name, None)] if value else []
            elif value is not None:
                yield name, encode(value)


def options(keywords: Mapping[str, object]) -> Any:
    """A list of rkre_option, which is two strings each."""
    strings = [part for name, value in option_pairs(keywords) for part in (encode(name), value)]
    return (c_char_p * (len(strings) + 2))(*strings)


def take_array(pointer: c_void_p) -> Array:
    """Copies an rkre_array, and frees it."""
    try:
        rank, size = c_size_t(), c_size_t()
        shape = library.rkre_array_shape(pointer, ctypes.byref(rank))[: rank.value]
        items = library.rkre_array_items(pointer, ctypes.byref(size))
        array = np.empty(shape, text(library.rkre_array_type(pointer)))
        ctypes.memmove(array.ctypes.data, items, size.value)
        return array
    finally:
        library.rkre_array_free(pointer)


Self = TypeVar("Self", bound="Handle")


class Handle:
    """Owns a pointer, until `close`, the end of a `with` block or garbage collection."""

    _pointer: int | None = None
    _free: Any

    def _live(self) -> int:
        if self._pointer is None:
            raise ValueError(f"this {type(self).__name__} is closed")
        return self._pointer

    def close(self) -> None:
        pointer, self._pointer = self._pointer, None
        if pointer is not None:
            self._free(pointer)

    def __del__(self) -> None:
        self.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")


def real_array(name: str, given: npt.ArrayLike) -> Array:
    array = np.asarray(given)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} holds {array.dtype}, not real numbers")
    return array


class Scratch:
    """A folder in which arrays are handed over as files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.names: dict[Path, str] = {}

    def file(self, name: str, given: Operand) -> PathName:
        """A path stays as it is."""
        if isinstance(given, str | os.PathLike):
            return given
        path = self.folder / f"array{len(self.names)}.npy"
        np.save(path, real_array(name, given))
        self.names[path] = name
        return path

    def inputs(self, given: Inputs) -> list[PathName]:
        """A file for each of a model's inputs."""
        if isinstance(given, Mapping):
            raise TypeError("inputs is a list in the model's order, not a mapping")
        each: list[Any] = [given] if isinstance(given, np.ndarray | str | os.PathLike) else [*given]
        return [self.file(f"inputs[{number}]", item) for number, item in enumerate(each)]


@contextmanager
def scratch() -> Iterator[Scratch]:
    """Errors name the caller's arguments, and not the files that stood for them."""
    with tempfile.TemporaryDirectory(prefix="rkre-") as folder:
        files = Scratch(Path(folder))
        try:
            yield files
        except Error as error:
            message = str(error)
            for path, name in files.names.items():
                message = message.replace(str(path), name)
            error.args = (message.replace(folder + os.sep, ""),)
            raise
