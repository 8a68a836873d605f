"""librkre's operators, on weights that stay in the NPU's memory."""

import ctypes
from ctypes import c_char_p, c_uint32, c_uint64

import numpy as np
import numpy.typing as npt

from rkre._native import Array, Handle, PathName, call, encode, library, text
from rkre._records import Record

# In the order of rkre_type: how NumPy holds the operands, and the product.
TYPES = {
    "fp16": ("float16", "float32"),
    "int8": ("int8", "int32"),
    "int4": ("int8", "int16"),
    "bf16": ("float32", "float32"),
    "tf32": ("float32", "float32"),
    "int16": ("int16", "int32"),
}


class _Options(ctypes.Structure):
    _fields_ = (
        ("device", c_char_p),
        ("soc", c_char_p),
        ("dict", c_char_p),
        ("cores", c_uint32),
        ("domain_bytes", c_uint64),
        ("reserved", c_uint64 * 4),
    )


class _Info(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("oracle", c_char_p),
        ("resident_bytes", c_uint64),
        ("uploaded_bytes", c_uint64),
        ("products", c_uint64),
        ("domains", c_uint32),
        ("reserved", c_uint64 * 4),
    )


def type_of(array: Array, dtype: str | None) -> str:
    """Floats are taken as fp16, and integers as int16 if NumPy holds them so, else as int8."""
    if dtype is None:
        return "fp16" if array.dtype.kind == "f" else "int16" if array.dtype == "int16" else "int8"
    if dtype not in TYPES:
        raise ValueError(f"dtype is {dtype!r}, not one of {', '.join(TYPES)}")
    return dtype


def operand(name: str, array: Array, dtype: str) -> Array:
    """The array as librkre takes it. Floats are rounded, but no value may be lost otherwise."""
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} holds {array.dtype}, not real numbers")
    with np.errstate(all="ignore"):
        held = np.ascontiguousarray(array, TYPES[dtype][0])
    if held.dtype != array.dtype:
        lost = np.isinf(held) & np.isfinite(array) if held.dtype.kind == "f" else held != array
        if lost.any():
            place = [int(i) for i in np.argwhere(lost)[0]]
            raise ValueError(f"{name}{place} is {array[tuple(place)]}, which {dtype} cannot hold")
    if dtype != "bf16":
        return held
    narrow = np.empty(held.shape, np.uint16)
    library.rkre_to_bf16(narrow.ctypes.data, held.ctypes.data, held.size)
    return narrow


class Npu(Handle):
    """The software NPU, or with `device="auto"` the board's."""

    _free = library.rkre_npu_close

    def __init__(
        self,
        device: PathName = "virtual",
        *,
        soc: str | None = None,
        dict: PathName | None = None,
        cores: int = 0,
    ) -> None:
        names = (None if name is None else encode(name) for name in (device, soc, dict))
        self._pointer = call(library.rkre_npu_open, ctypes.byref(_Options(*names, cores=cores)))

    @property
    def info(self) -> Record:
        """`name`, `oracle`, `resident_bytes`, `uploaded_bytes`, `products` and `domains`."""
        info = _Info()
        library.rkre_npu_get_info(self._live(), ctypes.byref(info))
        values = {name: getattr(info, name) for name, _ in info._fields_ if name != "reserved"}
        return Record(values, name=text(info.name), oracle=text(info.oracle))

    def weights(self, b: npt.ArrayLike, dtype: str | None = None) -> "Weights":
        """Packs the K x N matrix `b` into the NPU's memory. For a linear layer, pass `w.T`."""
        return Weights(self, np.asarray(b), dtype)

    def __repr__(self) -> str:
        if self._pointer is None:
            return "<Npu, closed>"
        return f"<Npu {self.info.name}; oracle: {self.info.oracle}>"


class Resident(Handle):
    """What lives in an NPU's memory. Closing the NPU destroys it too."""

    npu: Npu

    def _live(self) -> int:
        self.npu._live()
        return super()._live()

    def close(self) -> None:
        if self._pointer is not None and self.npu._pointer is None:
            self._pointer = None
        super().close()


class Weights(Resident):
    _free = library.rkre_weights_destroy

    def __init__(self, npu: Npu, b: Array, dtype: str | None) -> None:
        if b.ndim != 2:
            raise ValueError(f"b has the shape {b.shape}, and must be K x N")
        self.npu, self.shape, self.dtype = npu, b.shape, type_of(b, dtype)
        n_by_k = b.flags.f_contiguous and not b.flags.c_contiguous
        held = operand("b.T" if n_by_k else "b", b.T if n_by_k else b, self.dtype)
        arguments = list(TYPES).index(self.dtype), *b.shape, held.ctypes.data, n_by_k
        self._pointer = call(library.rkre_weights_create, npu._live(), *arguments)

    def matmul(self, a: npt.ArrayLike) -> Array:
        """`a @ b`, for an `a` whose last axis is K."""
        a = np.asarray(a)
        k, n = self.shape
        if a.shape[-1:] != (k,):
            raise ValueError(f"a has the shape {a.shape}, but the weights are {k} x {n}")
        held = operand("a", a, self.dtype)
        c = np.empty((*a.shape[:-1], n), TYPES[self.dtype][1])
        if c.size:
            call(library.rkre_matmul, self._live(), a.size // k, held.ctypes.data, c.ctypes.data)
        return c

    def __repr__(self) -> str:
        return f"<Weights {self.dtype} {self.shape[0]} x {self.shape[1]}>"
