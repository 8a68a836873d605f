"""The real runtime runs compiled models on the software NPU, and numpy runs their ONNX graphs."""

import numpy as np
import onnx
import pytest
from references import evaluate
from support import PUBLIC, RUNTIME, needs_runtime, needs_shared, read_lines, rkre

pytestmark = [needs_shared, needs_runtime]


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
    (expected,) = evaluate(graph, inputs, np.float16)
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
    steps = np.abs(y - evaluate(graph, inputs)[0].clip(low, high)) / ((high - low) / 255)
    assert used
    assert steps.max() < 2, (steps.max(), steps.mean())
    assert steps.mean() < 0.5
