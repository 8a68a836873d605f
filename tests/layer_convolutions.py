"""What a compiled convolution must give on its own inputs, with all that is fused into it.

Only the node and its constants are read, and no register. A file does not keep the scale of int8
weights, only each kernel's share of it, so that one number is fitted for each layer.
"""

import itertools
import math
import re

import numpy as np
from references import OPERATORS, sigmoid, windows

PIXELS = 160  # that are judged in each layer
# A fused activation loses its attributes, so each has the usual ones to choose from.
ACTIVATIONS = {
    "Clip": [lambda x: x.clip(0, 6)],
    "Elu": [OPERATORS["Elu"]],
    "ExGelu": [lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2],
    # The vendor's table starts at -5.8, and has no slope below that.
    "ExSwish": [lambda x: OPERATORS["exSwish"](np.maximum(x, -5.8)), OPERATORS["exSwish"]],
    "HardSigmoid": [lambda x, a=a: (a * x + 0.5).clip(0, 1) for a in (1 / 6, 0.2)],
    "HardSwish": [OPERATORS["exHardSwish"]],
    "LeakyRelu": [lambda x, a=a: OPERATORS["LeakyRelu"](x, a) for a in (0.01, 0.1, 0.2, -1)],
    "Relu": [OPERATORS["Relu"]],
    "Sigmoid": [sigmoid],
    "Tanh": [np.tanh],
    "Transpose": [lambda x: x],
}
FUSED = re.compile("|".join([*ACTIVATIONS, "PRelu", "Add"]))
# By family: the kernels and the channels in a block of int8 weights, and in one of fp16 weights.
BLOCKS = {"RKNPU v2": [(32, 32), (16, 32)], "RKNPU lite": [(16, 32), (8, 16)]}


def unpack_operands(constant, family):
    """The biases, zero points and shares of int8 kernels, in quarters of a block."""
    count = BLOCKS[family][0][0] // 4
    parts = [("bias", "<i4", count), ("zero", "<i2", count), ("share", "<i2", count)]
    operands = np.frombuffer(constant.data, parts)
    return [operands[name].ravel() for name, *_ in parts]


def unpack_weights(constant, family, dtype, depthwise, channels):
    """[kernel, channel, y, x], from blocks of kernels by channels, of which the last are short."""
    values = np.frombuffer(constant.data, dtype).astype(float)
    height, width = constant.shape[2:]
    kernel_step, step = BLOCKS[family][dtype.itemsize - 1]
    step = 2 * kernel_step if depthwise else step
    stored = (channels - 1) // step * step + constant.stored_shape[-1]
    weights = np.zeros(
        (1 if depthwise else values.size // (stored * height * width), stored, height, width)
    )
    for kernel, channel in itertools.product(
        range(0, len(weights), kernel_step), range(0, stored, step)
    ):
        block = weights[kernel : kernel + kernel_step, channel : channel + step].transpose(
            2, 3, 0, 1
        )
        block[...], values = values[: block.size].reshape(block.shape), values[block.size :]
    return weights[:, :channels]


def patches(layer, x, fill, pixels):
    """[pixel, channel, y, x] under the kernel."""
    given = {"dilations": (1, 1)} | layer["attributes"]
    kernel, pads, strides = given["kernel_shape"], given["pads"], given["strides"]
    if layer["op"].startswith("ConvTranspose"):
        sizes = [(n - 1) * stride + 1 for n, stride in zip(x.shape[2:], strides, strict=True)]
        spread = np.full((*x.shape[:2], *sizes), fill)
        spread[:, :, :: strides[0], :: strides[1]] = x
        x, pads, strides = spread, [kernel[0] - 1 - pads[0], kernel[1] - 1 - pads[1]], (1, 1)
    # How far the windows reach on the far sides shows in the output's size.
    far = [k * d + s for k, d, s in zip(kernel, given["dilations"], strides, strict=True)]
    view = windows(x, kernel, [*pads[:2], *far], strides, given["dilations"], fill)
    return view[pixels[0], :, pixels[1], pixels[2]]


def fit(error):
    """The positive factor with the least error."""
    best, reach = -24, 24.0
    for count in (49, 9, 9, 9, 9, 9, 9, 9):
        best = min(np.linspace(best - reach, best + reach, count), key=lambda n: error(2.0**n))
        reach /= (count - 1) / 2
    return 2.0**best


def judge(layer, file, inputs, output):
    """Some of the output's pixels, and what they must be; or None for an unknown kind of layer."""
    stages = FUSED.findall(layer["op"])
    tensors, result = layer["input_tensors"], layer["output_tensors"][0]
    constants = [file.constant(tensor["index"]) for tensor in tensors if tensor["constant"]]
    kind, count = tensors[1]["dtype"], output.shape[1]
    known = "Conv" + "".join(stages) == layer["op"] and tensors[1]["constant"]
    if not known or not (kind == "fp16" or (kind == "int8" and len(constants) > 1)):
        return None
    total = output[:, 0].size
    chosen = np.unique([0, total - 1, *np.random.default_rng(1).integers(0, total, PIXELS)])
    pixels = np.unravel_index(chosen, output[:, 0].shape)
    ours = output[pixels[0], :, pixels[1], pixels[2]].astype(float)
    depthwise, x, zero = layer["attributes"]["group"] > 1, inputs[0], 0.0
    dtype = np.dtype("i1" if kind == "int8" else "<f2")
    weights = unpack_weights(constants[0], file.family, dtype, depthwise, x.shape[1])[:count]
    if kind == "int8":
        zero = float(tensors[0]["zero_point"])
        x = np.rint(x / tensors[0]["scale"]) + zero
        bias, zeros, shares = (part[:count] for part in unpack_operands(constants[1], file.family))
        if not shares.any():
            # All kernels have one scale, and their zero point may be in the registers alone.
            if not len(constants[0].zero_points):
                return None
            shares, zeros = 1, -constants[0].zero_points[:1]
        weights = weights + zeros.reshape((1, -1, 1, 1) if depthwise else (-1, 1, 1, 1))
    else:
        bias = np.frombuffer(constants[1].data, "<f4")[:count] if constants[1:] else 0
        shares = 1
    under = patches(layer, x, zero, pixels)
    sums = (
        (under * weights).sum((2, 3))
        if depthwise
        else np.tensordot(under, weights, [(1, 2, 3)] * 2)
    )
    sums = (sums + bias) * shares

    choices = dict(ACTIVATIONS)
    if "Add" in stages:
        if len(inputs) < 2 or inputs[1].shape != output.shape:
            return None
        choices["Add"] = [lambda y: y + inputs[1][pixels[0], :, pixels[1], pixels[2]]]
    if "PRelu" in stages:
        if tensors[3]["dtype"] != "fp16":
            return None
        choices["PRelu"] = [
            lambda y: np.where(y > 0, y, y * np.frombuffer(constants[2].data, "<f2")[:count])
        ]

    def finish(functions, factor):
        y = sums * factor
        for function in functions:
            y = function(y)
        if result["dtype"] != "int8":
            return y
        return y.clip(*((end - result["zero_point"]) * result["scale"] for end in (-128, 127)))

    def attempt(functions):
        factor = 1 if kind == "fp16" else fit(lambda k: np.abs(finish(functions, k) - ours).max())
        return finish(functions, factor)

    attempts = map(attempt, itertools.product(*(choices[stage] for stage in stages)))
    return ours, min(attempts, key=lambda y: np.abs(y - ours).max())
