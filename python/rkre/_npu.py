"""librkre's operators, on weights that stay in the NPU's memory."""

import ctypes
from collections.abc import Sequence
from ctypes import c_char_p, c_double, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt

from rkre._native import Array, Handle, PathName, call, encode, library, real_array, text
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
PLANS = "vendor", "least-traffic"


class _Options(ctypes.Structure):
    _fields_ = (
        ("device", c_char_p),
        ("soc", c_char_p),
        ("dict", c_char_p),
        ("cores", c_uint32),
        ("domain_bytes", c_uint64),
        ("plan", c_uint32),
        ("plan_rows", c_uint32),
        ("reserved", c_uint64 * 3),
    )


class _Stages(ctypes.Structure):
    _fields_ = (
        ("narrow", c_uint32),
        *((name, c_int32) for name in ("scale", "shift", "zero_point")),
        ("bias", c_void_p),
        ("scales", c_void_p),
        ("activation", c_char_p),
        ("table", c_void_p),
        ("table_size", c_size_t),
        *((name, c_double) for name in ("low", "high", "in_step", "out_step")),
        ("reserved", c_uint64 * 4),
    )


class _ConvShape(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("channels", "kernels", "groups")),
        *((name, c_uint32 * 2) for name in ("kernel", "stride", "dilation")),
        ("pad", c_uint32 * 4),
        ("pad_value", c_int32),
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


def exactly(
    name: str, given: npt.ArrayLike, kind: str, shape: Sequence[int] | None = None
) -> Array:
    """As an array of NumPy's `kind`. Floats are rounded, but no value may be lost otherwise."""
    array = real_array(name, given)
    if shape is not None and array.shape != tuple(shape):
        raise ValueError(f"{name} has the shape {array.shape}, and must have {tuple(shape)}")
    with np.errstate(all="ignore"):
        held = np.ascontiguousarray(array, kind)
    if held.dtype != array.dtype:
        lost = np.isinf(held) & np.isfinite(array) if held.dtype.kind == "f" else held != array
        if lost.any():
            place = [int(i) for i in np.argwhere(lost)[0]]
            short = kind.replace("float", "fp")
            raise ValueError(f"{name}{place} is {array[tuple(place)]}, which {short} cannot hold")
    return held


def operand(name: str, array: Array, dtype: str) -> Array:
    """The array as librkre takes it."""
    held = exactly(name, array, TYPES[dtype][0])
    if dtype != "bf16":
        return held
    narrow = np.empty(held.shape, np.uint16)
    library.rkre_to_bf16(narrow.ctypes.data, held.ctypes.data, held.size)
    return narrow


Structure = TypeVar("Structure", bound=ctypes.Structure)


def fill(structure: Structure, **members: Any) -> Structure:
    """Sets members, which ctypes would wrap around in silence. One number fills an array."""
    for name, value in members.items():
        member = getattr(structure, name)
        several = isinstance(member, ctypes.Array)
        try:
            if several:
                member[:] = wanted = np.broadcast_to(value, len(member)).tolist()
                fits = list(member) == wanted
            else:
                setattr(structure, name, value)
                fits = getattr(structure, name) == value
        except (TypeError, ValueError):
            kind = "a number" if isinstance(member, float) else "an integer"
            more = f", or {len(member)} of them" if several else ""
            raise ValueError(f"{name} is {value!r}, and must be {kind}{more}") from None
        if not fits:
            raise ValueError(f"{name} cannot be {value}")
    return structure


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
        plan: str = "vendor",
        plan_rows: int = 0,
    ) -> None:
        if plan not in PLANS:
            raise ValueError(f"plan is {plan!r}, not one of {', '.join(PLANS)}")
        names = (None if name is None else encode(name) for name in (device, soc, dict))
        given = fill(_Options(*names), cores=cores, plan=PLANS.index(plan), plan_rows=plan_rows)
        self._pointer = call(library.rkre_npu_open, ctypes.byref(given))

    @property
    def info(self) -> Record:
        """`name`, `oracle`, `resident_bytes`, `uploaded_bytes`, `products` and `domains`."""
        info = _Info()
        library.rkre_npu_get_info(self._live(), ctypes.byref(info))
        values = {name: getattr(info, name) for name, _ in info._fields_ if name != "reserved"}
        return Record(values, name=text(info.name), oracle=text(info.oracle))

    def weights(self, b: npt.ArrayLike, dtype: str | None = None, **stages: Any) -> "Weights":
        """Packs the K x N matrix `b` into the NPU's memory. For a linear layer, pass `w.T`.

        `stages` are fused into the result. They are the members of C's `rkre_stages`: `bias`,
        `activation`, `narrow`, `scale`, `shift`, `zero_point`, `scales`, `table`, `low`, `high`,
        `in_step` and `out_step`.
        """
        return Weights(self, np.asarray(b), dtype, stages)

    def kernels(
        self,
        b: npt.ArrayLike,
        dtype: str | None = None,
        *,
        stride: int | Sequence[int] = 1,
        dilation: int | Sequence[int] = 1,
        pad: int | Sequence[int] = 0,
        pad_value: int = 0,
        groups: int = 1,
        **stages: Any,
    ) -> "Kernels":
        """The same for a convolution's [N][C / groups][H][W]. `pad` is top, left, bottom, right;
        two numbers are repeated, and one stands for all."""
        b = np.asarray(b)
        if b.ndim != 4:
            raise ValueError(f"b has the shape {b.shape}, and must be N x C/G x H x W")
        for name, value in ("stride", stride), ("dilation", dilation), ("groups", groups):
            if np.any(np.asarray(value) == 0):  # which C takes for 1
                raise ValueError(f"{name} cannot be {value}")
        if np.shape(pad) == (2,):
            pad = np.tile(pad, 2).tolist()
        shape = _ConvShape(kernels=b.shape[0], kernel=b.shape[2:])
        fill(shape, groups=groups, channels=b.shape[1] * groups, stride=stride, dilation=dilation)
        return Kernels(self, b, dtype, fill(shape, pad=pad, pad_value=pad_value), stages)

    def __repr__(self) -> str:
        if self._pointer is None:
            return "<Npu, closed>"
        return f"<Npu {self.info.name}; oracle: {self.info.oracle}>"


class Resident(Handle):
    """Weights in an NPU's memory. Closing the NPU destroys them too."""

    _free = library.rkre_weights_destroy

    def __init__(self, npu: Npu, b: Array, dtype: str | None) -> None:
        self.npu, self.shape, self.dtype = npu, b.shape, type_of(b, dtype)
        self._result = TYPES[self.dtype][1]

    def _create(
        self, function: Any, arguments: Sequence[Any], n: int, given: dict[str, Any]
    ) -> None:
        numbers = {name: value for name, value in given.items() if value is not None}
        known = {member[0] for member in _Stages._fields_}
        if unknown := set(numbers) - (known - {"table_size", "reserved"}):
            raise TypeError(f"there is no stage {min(unknown)!r}")
        stages, fused = _Stages(), bool(numbers)
        arrays = {}  # which must last until the call has copied them
        for name, kind in ("bias", self._result), ("scales", "float32"), ("table", "float32"):
            if name in numbers:
                shape = (np.size(numbers[name]),) if name == "table" else (n,)
                arrays[name] = exactly(name, numbers.pop(name), kind, shape)
                setattr(stages, name, arrays[name].ctypes.data)
        if "table" in arrays:
            stages.table_size, stages.activation = arrays["table"].size, b"table"
        if "activation" in numbers:
            stages.activation = encode(numbers.pop("activation"))
        if fill(stages, **numbers).narrow:
            self._result = TYPES[self.dtype][0]
        code = list(TYPES).index(self.dtype)
        pointer = ctypes.byref(stages) if fused else None
        self._pointer = call(function, self.npu._live(), code, *arguments, pointer)

    def _run(
        self, function: Any, sizes: Sequence[int], a: Array, residual: Any, shape: Sequence[int]
    ) -> Array:
        held, c = operand("a", a, self.dtype), np.empty(shape, self._result)
        added = None if residual is None else exactly("residual", residual, self._result, shape)
        if c.size:
            pointers = (None if x is None else x.ctypes.data for x in (held, added, c))
            call(function, self._live(), *sizes, *pointers)
        return c

    def _live(self) -> int:
        self.npu._live()
        return super()._live()

    def close(self) -> None:
        if self._pointer is not None and self.npu._pointer is None:
            self._pointer = None
        super().close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.dtype} {' x '.join(map(str, self.shape))}>"


class Weights(Resident):
    def __init__(self, npu: Npu, b: Array, dtype: str | None, stages: dict[str, Any]) -> None:
        if b.ndim != 2:
            raise ValueError(f"b has the shape {b.shape}, and must be K x N")
        super().__init__(npu, b, dtype)
        n_by_k = b.flags.f_contiguous and not b.flags.c_contiguous
        held = operand("b.T" if n_by_k else "b", b.T if n_by_k else b, self.dtype)
        arguments = *b.shape, held.ctypes.data, n_by_k
        self._create(library.rkre_weights_create_fused, arguments, b.shape[1], stages)

    def matmul(self, a: npt.ArrayLike, residual: npt.ArrayLike | None = None) -> Array:
        """`a @ b`, for an `a` whose last axis is K. `residual` has the result's shape."""
        a = np.asarray(a)
        k, n = self.shape
        if a.shape[-1:] != (k,):
            raise ValueError(f"a has the shape {a.shape}, but the weights are {k} x {n}")
        return self._run(library.rkre_matmul_add, [a.size // k], a, residual, (*a.shape[:-1], n))


class Kernels(Resident):
    def __init__(
        self, npu: Npu, b: Array, dtype: str | None, shape: _ConvShape, stages: dict[str, Any]
    ) -> None:
        super().__init__(npu, b, dtype)
        self.channels = int(shape.channels)
        held = operand("b", b, self.dtype)
        arguments = ctypes.byref(shape), held.ctypes.data
        self._create(library.rkre_weights_create_conv, arguments, b.shape[0], stages)

    def convolve(self, a: npt.ArrayLike, residual: npt.ArrayLike | None = None) -> Array:
        """From [C][H][W] to [N][H][W]. `residual` has the result's shape."""
        a = np.asarray(a)
        if a.ndim != 3 or a.shape[0] != self.channels:
            raise ValueError(f"a has the shape {a.shape}, and must be {self.channels} x H x W")
        size = (c_uint32 * 2)()
        call(library.rkre_convolved_size, self._live(), *a.shape[1:], size)
        return self._run(library.rkre_convolve, a.shape[1:], a, residual, (self.shape[0], *size))
