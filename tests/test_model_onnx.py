"""The real runtime runs compiled models on the software NPU, and numpy runs their ONNX graphs."""

import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx.helper import get_attribute_value
from onnx.numpy_helper import to_array
from support import PUBLIC, RUNTIME, needs_runtime, needs_shared, read_lines, rkre

pytestmark = [needs_shared, needs_runtime]


def conv(x, w, bias=None, *, pads, strides, dilations, group, kernel_shape):
    assert (strides, dilations, group) == ([1, 1], [1, 1], 1)
    padded = np.pad(x, [(0, 0), (0, 0), pads[0::2], pads[1::2]])
    y = np.einsum("bcyxij,ncij->bnyx", sliding_window_view(padded, kernel_shape, (2, 3)), w)
    return y if bias is None else y + bias[:, None, None]


OPERATORS = {
    "Abs": np.abs,
    "Add": np.add,
    "Constant": lambda value: to_array(value),
    "Conv": conv,
    "Exp": np.exp,
    "Identity": lambda x: x,
    "Mul": np.multiply,
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Sub": np.subtract,
}


def evaluate(graph, inputs, weight_type):
    values = {tensor.name: to_array(tensor).astype(weight_type) for tensor in graph.initializer}
    values |= {info.name: x.astype(float) for info, x in zip(graph.input, inputs, strict=True)}
    for node in graph.node:
        options = {a.name: get_attribute_value(a) for a in node.attribute}
        values[node.output[0]] = OPERATORS[node.op_type](*map(values.get, node.input), **options)
    return values[graph.output[0].name]


def shapes(graph):
    return [[size.dim_value for size in info.type.tensor_type.shape.dim] for info in graph.input]


def infer(model, inputs, folder):
    """The runtime's output, and whether it gave the NPU any work."""
    options = ["--tensors", folder / "out", "-o", folder / "run.jsonl"]
    for index, x in enumerate(inputs):
        np.save(folder / f"{index}.npy", x.astype(np.float32))
        options += ["--input", folder / f"{index}.npy"]
    assert rkre("probe", "--runtime", RUNTIME, "--model", model, *options).stderr == ""
    used = any(line.get("event") == "submit" for line in read_lines(folder / "run.jsonl"))
    return np.load(folder / "out/output0.npy"), used


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("wtwver+npu/rknn/8_add", 0),
        ("wtwver+npu/rknn/9_sub", 0),
        ("wtwver+npu/rknn/10_mul", 0),
        ("wtwver+npu/rknn/23_exp", 0),
        ("wtwver+npu/rknn/26_abs", 0),
        ("wtwver+npu/rknn/27_relu", 0),
        ("wtwver+npu/rknn/28_sigmoid", 8e-4),
        ("wtwver+npu/rknn/empty_identity", 0),
        ("liej6799+rk3588/add", 0),
        ("allbilly+rk3588/rknn/b1_c32_h14_w14_oc128_wic32_k3x3_g1", 2e-5),
    ],
)
def test_fp16_models(tmp_path, name, tolerance):
    """Within one unit of fp16's last place, plus what sums in fp32 lose, or the straight line
    that the vendor draws below the sigmoid's table."""
    graph = onnx.load(PUBLIC / f"{name}.onnx").graph
    rng = np.random.default_rng(5)
    inputs = [rng.normal(0, 2, shape).astype(np.float16) for shape in shapes(graph)]
    y, used = infer(PUBLIC / f"{name}.rknn", inputs, tmp_path)
    expected = evaluate(graph, inputs, np.float16)
    assert used
    np.testing.assert_allclose(y.reshape(expected.shape), expected, 2**-10, tolerance + 2**-24)


def test_int8_model_with_images_and_compressed_weights(tmp_path):
    folder = PUBLIC / "rockchip-linux+rknpu2"
    graph = onnx.load(folder / "test.onnx").graph
    inputs = [
        np.fromfile(folder / f"input{index}.bin", np.uint8)
        .reshape(1, height, width, channels)
        .transpose(0, 3, 1, 2)
        for index, (_, channels, height, width) in enumerate(shapes(graph), 1)
    ]
    y, used = infer(folder / "multiple_input_demo_RK3588.rknn", inputs, tmp_path)
    # The output's range, as the model's header gives it. Both convolutions round before the sum.
    low, high = -612.123, 444.182
    steps = np.abs(y - evaluate(graph, inputs, float).clip(low, high)) / ((high - low) / 255)
    assert used
    assert steps.max() < 2, (steps.max(), steps.mean())
    assert steps.mean() < 0.5
