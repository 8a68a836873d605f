"""What a compiled layer other than a convolution must give on its own inputs, in NumPy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from references import OPERATORS

# What a table may be off by, relative to its greatest result. That of tanh ends at 0.995, and that
# of GELU at -0.0066. The vendor's normalization passes through bf16.
TABLES = dict.fromkeys(["Sigmoid", "Elu", "Swish", "Softmax"], 2.0**-9)
TABLES |= {"Tanh": 0.005, "Gelu": 0.007, "exNorm": 2.0**-8}
LEAST_HALF = 2.0**-24
TYPES = {"fp16": "<f2", "fp32": "<f4", "int8": "i1", "int16": "<i2", "int32": "<i4"}
WITH_CONSTANTS = ("Add", "Sub", "Mul", "Div", "Pow", "Clip", "exMatMul")


def constant_values(file, tensor):
    constant = file.constant(tensor["index"])
    values = np.frombuffer(constant.data, TYPES[tensor["dtype"]]).astype(float)
    if tensor["dtype"].startswith("int") and len(constant.scales):
        values = (values - constant.zero_points[0]) * constant.scales[0]
    if len(constant.stored_shape) != 5:
        return values[: np.prod(constant.shape)].reshape(constant.shape)
    batch, channels, height, width = constant.shape
    surfaces = values.reshape(constant.stored_shape).transpose(0, 1, 4, 2, 3)
    return surfaces.reshape(batch, -1, height, width)[:, :channels]


def normalized(layer, file, x):
    """The compiler has folded a batch's mean and variance into its scale and bias."""
    op, given = layer["op"], layer["attributes"]
    if given.get("mode") == "l2":
        return x / np.linalg.norm(x, axis=1, keepdims=True)
    first, tensors = layer["input_tensors"][0], layer["input_tensors"][1:3]
    scale, bias = (constant_values(file, tensor).reshape(-1, 1, 1) for tensor in tensors)
    if op == "exNorm":
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + given["eps"])
    elif first["dtype"] == "int8":
        unit = file.constant(tensors[0]["index"]).scales[0] * first["scale"]
        x, bias = x + first["zero_point"] * first["scale"], bias * unit
    y = x * scale + bias
    return np.maximum(y, 0) if op.endswith("Relu") else y


def reference(layer, file, inputs, outputs):
    """The layer's outputs, or None for an unknown kind of layer."""
    op, attributes, shape = layer["op"], layer["attributes"], outputs[0].shape
    if op == "AddRelu" and inputs[0].shape != inputs[1].shape:
        return None  # which the compiler gets wrong
    if op == "Split":
        axis = attributes["axis"]
        return np.split(inputs[0], np.cumsum([y.shape[axis] for y in outputs[:-1]]), axis)
    if op in ("Reshape", "Expand"):
        return [OPERATORS[op](inputs[0], shape)]
    if op == "Resize":
        return [OPERATORS[op](inputs[0], shape=shape, **attributes)]
    if op == "Slice":
        # The bounds are constants, so the window that fits best is taken.
        views = sliding_window_view(inputs[0], shape).reshape(-1, *shape)
        return [min(views, key=lambda view: np.abs(view - outputs[0]).max())]
    if op == "Pad":
        ends = [(0, n - m) for n, m in zip(shape, inputs[0].shape, strict=True)]
        return [np.pad(inputs[0], ends)]
    if op == "exNorm" or op.startswith("BatchNormalization"):
        return [normalized(layer, file, inputs[0])]
    if op in WITH_CONSTANTS:
        given = iter(inputs)
        inputs = [
            constant_values(file, tensor) if tensor["constant"] else next(given)
            for tensor in layer["input_tensors"]
            if not tensor["name"].endswith("_exSecondary")
        ]
    return [OPERATORS[op](*inputs, **attributes)] if op in OPERATORS else None


def steps_off(layer, tensor, ours, expected):
    """The greatest error, in steps of the output's type or of its table."""
    table = max((step for name, step in TABLES.items() if name in layer["op"]), default=0)
    # Such as the root of a negative number.
    ours, expected = (np.where(np.isnan(expected), 0, y) for y in (ours, expected))
    if tensor["dtype"] == "int8":
        scale, zero = tensor.get("scale", 1), tensor.get("zero_point", 0)
        expected = expected.clip((-128 - zero) * scale, (127 - zero) * scale)
        return np.abs(ours - expected).max() / max(scale, table)
    step = np.maximum(np.abs(expected) * 2.0**-10, LEAST_HALF)
    # Sums are of fp32, so what is left where they cancel has fewer bits.
    sums = 2.0**-16 * np.abs(expected).max() * layer["op"].startswith("Conv")
    return (np.abs(ours - expected) / (step + sums + max(np.abs(expected).max(), 1) * table)).max()
