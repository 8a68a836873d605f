"""ONNX's operators and the vendor's own in NumPy, and an evaluator of whole graphs."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from onnx.helper import get_attribute_value
from onnx.numpy_helper import to_array


def windows(x, kernel, pads, strides, dilations=(1, 1), fill=0.0):
    """[batch, channel, y, x, ky, kx]."""
    padded = np.pad(x, [(0, 0), (0, 0), pads[0::2], pads[1::2]], constant_values=fill)
    reach = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
    view = sliding_window_view(padded, reach, (2, 3))
    return view[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]


def conv(x, w, bias=None, *, pads=(0,) * 4, strides=(1, 1), dilations=(1, 1), group=1, **_):
    parts = np.split(windows(x, w.shape[2:], pads, strides, dilations), group, 1)
    sums = [
        np.tensordot(kernels, part, ([1, 2, 3], [1, 4, 5])).swapaxes(0, 1)
        for part, kernels in zip(parts, np.split(w, group), strict=True)
    ]
    return np.concatenate(sums, 1) + (0 if bias is None else bias[:, None, None])


def pool(reduce, fill, x, *, kernel_shape, pads, strides, count_include_pad=0, **_):
    fill = 0.0 if count_include_pad and np.isnan(fill) else fill
    return reduce(windows(x, kernel_shape, pads, strides, fill=fill), (4, 5))


def resize(x, *, shape, mode, coordinate_transformation_mode, nearest_mode="", **_):
    for axis in (2, 3):
        old, new = x.shape[axis], shape[axis]
        places = {
            "asymmetric": np.arange(new) * old / new,
            "align_corners": np.arange(new) * (old - 1) / max(new - 1, 1),
            "tf_half_pixel_for_nn": (np.arange(new) + 0.5) * old / new,
        }.get(coordinate_transformation_mode, (np.arange(new) + 0.5) * old / new - 0.5)
        if mode == "nearest":
            places = np.floor(places) if nearest_mode == "floor" else np.ceil(places - 0.5)
        places = places.clip(0, old - 1)
        low, high = np.floor(places).astype(int), np.ceil(places).astype(int)
        share = (places - low).reshape([-1] + [1] * (3 - axis))
        x = x.take(low, axis) * (1 - share) + x.take(high, axis) * share
    return x


def cut(x, starts, ends, axes, steps=None):
    index = [slice(None)] * x.ndim
    for i, axis in enumerate(axes):
        index[axis] = slice(starts[i], ends[i], None if steps is None else steps[i])
    return x[tuple(index)]


def scatter(x, indices, updates):
    x = x.copy()
    x[tuple(np.moveaxis(indices, -1, 0))] = updates
    return x


def mean(x, axes=None, keepdims=1):
    return x.mean(axes and tuple(axes), keepdims=bool(keepdims))


def normalize(x, scale, bias, mean, variance, epsilon=1e-5, **_):
    factor = scale / np.sqrt(variance + epsilon)
    shape = [-1] + [1] * (x.ndim - 2)
    return x * factor.reshape(shape) + (bias - mean * factor).reshape(shape)


def sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def attention(query, key, value, *, scale, **_):
    """Each is [head, channel, 1, token]."""
    shares = softmax(np.einsum("hcoq,hcok->hqk", query, key) * scale, 2)
    return np.einsum("hqk,hcok->hcoq", shares, value)


OPERATORS = {
    "Abs": np.abs,
    "Add": np.add,
    "AddRelu": lambda a, b: np.maximum(a + b, 0),
    "AveragePool": functools.partial(pool, np.nanmean, np.nan),
    "BatchNormalization": normalize,
    "Clip": np.clip,
    "Cast": lambda x, to: x.astype(int if to in (6, 7) else float),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Constant": lambda value: to_array(value),
    "ConstantOfShape": lambda shape, value: np.full(shape, to_array(value).item()),
    "Conv": conv,
    "Div": np.divide,
    "Elu": lambda x, alpha=1: np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0))),
    "Equal": np.equal,
    "Exp": np.exp,
    "Expand": lambda x, shape: x * np.ones(shape, x.dtype),
    "Flatten": lambda x, axis: x.reshape(int(np.prod(x.shape[:axis])), -1),
    "Gather": np.take,
    "Gemm": lambda a, b, c, alpha, beta, **o: alpha * a @ (b.T if o["transB"] else b) + beta * c,
    "GlobalAveragePool": lambda x: mean(x, (2, 3)),
    "Identity": lambda x: x,
    "LeakyRelu": lambda x, alpha: np.where(x > 0, x, alpha * x),
    "MatMul": np.matmul,
    "MaxPool": functools.partial(pool, np.max, -np.inf),
    "Mul": np.multiply,
    "Pad": lambda x, pads, *_, mode: np.pad(x, pads.reshape(2, -1).T),
    "Pow": np.power,
    "Reciprocal": np.reciprocal,
    "ReduceMean": mean,
    "Relu": lambda x: np.maximum(x, 0),
    "Reshape": lambda x, shape, **_: x.reshape(shape),
    "Resize": resize,
    "ScatterND": scatter,
    "Shape": lambda x: np.array(x.shape),
    "Sigmoid": sigmoid,
    "Slice": cut,
    "Softmax": softmax,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Tanh": np.tanh,
    "Transpose": lambda x, perm: x.transpose(perm),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(axes)),
    "Where": np.where,
    "exDataConvert": lambda x, **_: x,
    "exHardSwish": lambda x: x * (x / 6 + 0.5).clip(0, 1),
    "exMatMul": lambda a, b, **_: np.einsum(
        "bkom,bkon->bnom", a, b.swapaxes(2, 3) if b.shape[2] > 1 else b
    ),
    "exSDPAttention": attention,
    "exSoftmax13": softmax,
    "exSwish": lambda x: x * sigmoid(x),
}


def evaluate(graph, inputs, weight_type=float, steps=None):
    """The outputs of an ONNX graph. `steps` has the scale and zero point of its int8 tensors."""
    values = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    values = {k: v.astype(weight_type) if v.dtype.kind == "f" else v for k, v in values.items()}
    names = [info.name for info in graph.input if info.name not in values]
    values |= {name: x.astype(float) for name, x in zip(names, inputs, strict=True)}
    for node in graph.node:
        options = {a.name: get_attribute_value(a) for a in node.attribute}
        y = OPERATORS[node.op_type](*map(values.get, node.input), **options)
        if steps and node.output[0] in steps:
            scale, zero = steps[node.output[0]]
            y = (np.rint(y / scale + zero).clip(-128, 127) - zero) * scale
        values[node.output[0]] = y
    return [values[info.name] for info in graph.output]
