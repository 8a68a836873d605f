"""Seeded cases for the operators of rkre synth, and what NumPy says of each."""

import math
from dataclasses import dataclass, field

import numpy as np

SIZES = [1, 1, 2, 3, 4, 5, 7, 8, 11, 13, 16, 17, 23, 24, 29, 31, 32, 37]
CHANNELS = [1, 2, 3, 5, 7, 8, 13, 16, 17, 23, 24, 31, 32, 33, 47, 53, 64, 67, 97]
TYPES = {"fp16": np.float16, "fp32": np.float32, "int8": np.int8, "int32": np.int32}
SUMS = {"fp16": "fp32", "int8": "int32"}
FUNCTIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "tanh": np.tanh,
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "exp": np.exp,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


@dataclass
class Case:
    options: dict
    arrays: dict = field(default_factory=dict)  # by option
    expected: np.ndarray = None
    slack: float = 0  # beside the rounding of a float result

    def arguments(self, folder):
        words = []
        for name, array in self.arrays.items():
            np.save(folder / f"{name}.npy", array)
            words += [f"--{name}", folder / f"{name}.npy"]
        for name, value in self.options.items():
            text = ",".join(map(str, value)) if isinstance(value, (tuple, list)) else value
            words += [f"--{name}", text]
        return words

    def judge(self, got, context=""):
        assert got.shape == self.expected.shape
        assert got.dtype == TYPES[self.options["out-dtype"]]
        share = {np.float16: 2**-10, np.float32: 2**-22}.get(got.dtype.type, 0)
        excess = abs(got - self.expected) - share * abs(self.expected)
        assert excess.max() <= self.slack, (excess.max(), self.slack, context)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def values(rng, dtype, shape, spread=1.0):
    if dtype == "int8":
        return rng.integers(-128, 128, shape).astype(np.int8)
    return (rng.standard_normal(shape) * spread).astype(TYPES[dtype])


def windows(a, kernel, stride, dilation, pad, fill):
    """[channel][y][x][ky][kx]"""
    padded = np.pad(a.astype(float), ((0, 0), pad[::2], pad[1::2]), constant_values=fill)
    extent = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(padded, extent, (1, 2))
    return view[:, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def convolve(a, b, stride=(1, 1), dilation=(1, 1), pad=(0, 0, 0, 0), fill=0):
    groups = a.shape[0] // b.shape[1]
    parts = np.split(windows(a, b.shape[2:], stride, dilation, pad, fill), groups)
    kernels = np.split(b.astype(float), groups)
    return np.concatenate(
        [np.tensordot(k, p, ((1, 2, 3), (0, 3, 4))) for k, p in zip(kernels, parts, strict=True)]
    )


def start(rng, op, dtype, narrow=None):
    narrow = rng.random() < 0.6 if narrow is None else narrow
    out = dtype if narrow else SUMS[dtype]
    return Case({"op": op, "dtype": dtype, "out-dtype": out, "cores": pick(rng, [1, 1, 2, 3])})


def draw_activation(rng, case, x, name):
    """Gives the function of `x`, which is in real numbers."""
    if name == "table":
        knots = np.cumsum(rng.standard_normal(pick(rng, [2, 9, 17, 33]))).astype(np.float32) / 2
        case.arrays["table"], case.options["range"] = knots, (-3, 5)
        return np.interp(x, np.linspace(-3, 5, len(knots)), knots)
    case.options["activation"] = name
    if name == "rsqrt" or name == "exp" and x.max() > 8:
        case.options["range"] = (0.125, 8)
        x = np.clip(x, 0.125, 8)
    return FUNCTIONS[name](x)


def finish(rng, case, sums, stages=(), activation=None, axis=0):
    """Draws a scale for int8 and the `stages`, and sets what is expected."""
    dtype, out = case.options["dtype"], case.options["out-dtype"]
    channels, spread = sums.shape[axis], max(sums.std(), abs(sums).max() / 4, 1e-2)
    each = [channels if i == axis else 1 for i in range(sums.ndim)]
    case.slack += 2**-18 * spread + 2**-24 if dtype == "fp16" else 0
    if "bias" in stages:
        case.arrays["bias"] = values(rng, SUMS[dtype], channels, spread)
        sums = sums + case.arrays["bias"].reshape(each)
    zero = 0
    if out == "int8":
        shift = int(np.clip(np.log2(spread) + 4, 0, 31))
        scale, zero = int(rng.integers(300, 900)), int(rng.integers(-20, 20))
        case.options |= {"scale": scale, "shift": shift, "zero-point": zero}
        sums = sums * scale / 2**shift
        if "scales" in stages:
            case.arrays["scales"] = rng.uniform(0.1, 1.5, channels).astype(np.float32)
            sums = sums * case.arrays["scales"].reshape(each)
        case.slack = int(bool({"scales", "residual"} & set(stages)) or activation == "relu6")
    if "residual" in stages:
        case.arrays["residual"] = values(rng, out, sums.shape, spread)
        sums = sums + case.arrays["residual"] - zero
    if activation and out == "int32":
        activation = "relu"
    looks_up = activation not in (None, "relu", "relu6")
    if activation and out == "int8":
        steps = pick(rng, [1 / 16, 0.03, 0.1]), pick(rng, [1 / 16, 0.05, 0.02])
        if looks_up:
            case.options |= {"in-step": steps[0], "out-step": steps[1]}
            case.slack = 2
        steps = steps if looks_up else (1 / 16, 1 / 16)
        sums = draw_activation(rng, case, sums * steps[0], activation) / steps[1]
    elif activation:
        sums = draw_activation(rng, case, sums, activation)
        # A few results have no range to speak of.
        case.slack += looks_up * 0.01 * max(np.ptp(sums), abs(sums).max(), 0.5)
    case.expected = np.clip(np.rint(sums) + zero, -128, 127) if out == "int8" else sums
    return case


def draw_stages(rng):
    stages = [name for name in ("bias", "scales", "residual") if rng.random() < 0.5]
    return stages, pick(rng, [None, "table", *FUNCTIONS])


def conv_shape(rng):
    """Mostly small; now and then tiled, grouped, or past what a field holds."""
    kind = pick(rng, ["plain"] * 5 + ["depthwise"] * 3 + ["grouped"] * 2 + ["tiled", "far"])
    channels, kernels, groups = pick(rng, CHANNELS), pick(rng, CHANNELS), 1
    size = [pick(rng, SIZES), pick(rng, SIZES)]
    kernel = [pick(rng, [1, 1, 2, 3, 3, 3, 5, 7]) for _ in size]
    stride = [pick(rng, [1, 1, 1, 2, 2, 3, 7]) for _ in size]
    dilation = [pick(rng, [1, 1, 1, 2, 3]) for _ in size]
    pad = [int(rng.integers(kernel[i % 2] + (rng.random() < 0.1))) for i in range(4)]
    if kind == "depthwise":
        kernels = groups = channels
    elif kind == "grouped":
        groups = pick(rng, [2, 3, 5, 8])
        channels, kernels = (groups * pick(rng, [1, 2, 3, 7, 16, 32]) for _ in size)
    elif kind == "tiled":
        channels, *size = pick(
            rng, [(41, 89, 113), (211, 47, 43), (5, 3, 2503), (2053, 7, 11), (9, 2111, 3)]
        )
        kernel, kernels = [min(k, 3) for k in kernel], pick(rng, [3, 19, 37])
        if rng.random() < 0.3:
            kernels = groups = channels
    elif kind == "far":
        channels, kernels, axis = channels % 19 + 1, kernels % 37 + 1, rng.integers(2)
        if rng.random() < 0.3:
            kernels = groups = channels
        size[axis] += 60
        kernel[axis], stride[axis], dilation[axis], pad[axis] = pick(
            rng, [(16, 16, 1, 0), (37, 5, 1, 18), (3, 1, 37, 37), (3, 9, 17, 17), (2, 11, 1, 20)]
        )
    for i in range(2):
        size[i] = max(size[i], (kernel[i] - 1) * dilation[i] + 1 - pad[i] - pad[i + 2])
    return (channels, *size), (kernels, channels // groups, *kernel), stride, dilation, pad


def conv_case(rng, dtype, fused=False):
    case = start(rng, "conv", dtype)
    a_shape, b_shape, stride, dilation, pad = conv_shape(rng)
    a = values(rng, dtype, a_shape)
    b = values(rng, dtype, b_shape, 2 / math.sqrt(math.prod(b_shape[1:])))
    fill = pick(rng, [0, -128, 5]) if dtype == "int8" else 0
    case.arrays = {"a-file": a, "b-file": b}
    case.options |= {"stride": stride, "dilation": dilation, "pad": pad, "pad-value": fill}
    sums = convolve(a, b, stride, dilation, pad, fill)
    return finish(rng, case, sums, *(draw_stages(rng) if fused else ()))


def fused_conv_case(rng, dtype):
    return conv_case(rng, dtype, True)


def fused_gemm_case(rng, dtype):
    case = start(rng, "gemm", dtype)
    m, k, n = pick(rng, SIZES), pick(rng, CHANNELS), pick(rng, CHANNELS)
    if rng.random() < 0.15:
        m, k, n = pick(
            rng, [(211, 1031, 37), (2311, 19, 17), (4100, 7, 3), (3, 10301, 5), (2, 31, 8209)]
        )
    a, b = values(rng, dtype, (m, k)), values(rng, dtype, (k, n), 2 / math.sqrt(k))
    case.arrays = {"a-file": a, "b-file": b}
    case.options["layout"] = pick(rng, ["normal", "native"])
    return finish(rng, case, a.astype(float) @ b.astype(float), *draw_stages(rng), axis=1)


def tensor_shape(rng):
    if rng.random() < 0.05:
        return pick(rng, [(3, 2, 4099), (2, 8209, 1), (8219, 1, 2), (1, 2, 12301)])
    return pick(rng, CHANNELS), pick(rng, SIZES), pick(rng, SIZES)


def elementwise_case(op, combine):
    def draw(rng, dtype):
        case, shape = start(rng, op, dtype), tensor_shape(rng)
        a = values(rng, dtype, shape)
        b = values(rng, dtype, shape if rng.random() < 0.8 else (shape[0], 1, 1))
        case.arrays = {"a-file": a, "b-file": b}
        activation = draw_stages(rng)[1] if rng.random() < 0.3 else None
        return finish(rng, case, combine(a.astype(float), b.astype(float)), (), activation)

    return draw


def activation_case(rng, dtype):
    case = start(rng, "activation", dtype, narrow=dtype == "int8" or None)
    a = case.arrays["a-file"] = values(rng, dtype, tensor_shape(rng), pick(rng, [1, 3, 10]))
    stages = ["bias"] if rng.random() < 0.2 else []
    return finish(rng, case, a.astype(float), stages, pick(rng, ["table", *FUNCTIONS]))


def pool_case(op):
    def draw(rng, dtype):
        case, shape = start(rng, op, dtype, narrow=True), list(tensor_shape(rng))
        most = [1, 2, 2, 3, 3, 5, 7, 13, 16] + [23, 37] * (op == "avgpool")
        kernel = [pick(rng, most if max(shape) < 100 else most[:5]) for _ in range(2)]
        stride = [pick(rng, [1, 1, 2, 2, 3, 16, 19]) for _ in range(2)]
        pad = [int(rng.integers(min(kernel[i % 2], 8))) for i in range(4)]
        shape[1:] = (max(shape[i + 1], kernel[i] - pad[i] - pad[i + 2]) for i in range(2))
        a = case.arrays["a-file"] = values(rng, dtype, shape)
        case.options |= {"kernel": kernel, "stride": stride, "pad": pad}
        if op == "maxpool":
            case.expected = windows(a, kernel, stride, (1, 1), pad, -np.inf).max((3, 4))
            return case
        fill = case.options["pad-value"] = pick(rng, [0, -128, 5]) if dtype == "int8" else 0
        case.expected = windows(a, kernel, stride, (1, 1), pad, fill).mean((3, 4))
        # The reciprocals are rounded, to 11 bits for fp16, so an int8 tie can go either way.
        case.slack = 0.51 if dtype == "int8" else 2**-10 * abs(case.expected).max() + 2**-20
        return case

    return draw


KINDS = {
    "conv": conv_case,
    "fused-conv": fused_conv_case,
    "fused-gemm": fused_gemm_case,
    "add": elementwise_case("add", np.add),
    "mul": elementwise_case("mul", np.multiply),
    "maxpool": pool_case("maxpool"),
    "avgpool": pool_case("avgpool"),
    "activation": activation_case,
}


def draw_case(kind, dtype, seed):
    return KINDS[kind](np.random.default_rng([seed, len(kind), len(dtype)]), dtype)
