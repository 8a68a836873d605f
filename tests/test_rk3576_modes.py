"""The modes of the RK3576's Softmax and bilinear Resize, against NumPy.

The registers follow compiled layers, at other sizes. RKRE_NETWORKS is a folder of models, whose
layers are judged too.
"""

import os
from pathlib import Path

import numpy as np
import pytest
from layer_references import reference, steps_off
from npu_bare import UNWRITTEN, Npu, align, from_cube, to_cube
from npu_tasks import FEATURES, OPERAND, OUTPUT, WEIGHTS, Task, link, run
from references import conv
from rknn_file import ModelFile
from support import rkre, rkre_json, rkre_lint

RNG = np.random.default_rng(17)
LIMITS = [0x4048, 0x4058, 0x406C, 0x4074, 0x4088, 0x40A4]
IDLE_DPU = {
    0x4004: 0xE, 0x5004: 0xE, 0x4018: OUTPUT, 0x4028: 0, 0x4038: 0x53, 0x4044: 2, 0x4060: 0x903,
    0x407C: 0x10041C1, 0x4084: 1, 0x40B0: 1, 0x40C0: 0x4440000, 0x40D0: 0x40FFFF, 0x5034: 1,
    **dict.fromkeys(LIMITS, 0x80000000), **{low + 4: 0x7FFFFFFF for low in LIMITS},
}  # fmt: skip
MAXIMA = {0x4010: 0x40000002, 0x4024: 0x250000, 0x402C: 7, 0x4050: 0x120000, 0x40B4: 1 << 30}


@pytest.fixture(name="npu", scope="module")
def npu_fixture():
    with Npu("rk3576") as npu:
        yield npu


def less_one(high, low):
    return high - 1 << 16 | low - 1


def load(npu, x, weights=None):
    npu.clear()
    npu.put(FEATURES, to_cube(x, 16 // x.itemsize))
    npu.map(OUTPUT, 0x10000)
    if weights is not None:
        npu.put(WEIGHTS, weights)


def convolution(x, weights, height, width, kernels):
    """The CNA and the CORE, but for their modes and the kernel's shape."""
    channels, rows, columns = x.shape
    entries = align(columns * channels * x.itemsize, 64) // 64
    return IDLE_DPU | {
        0x1004: 0xE, 0x3004: 0xE, 0x1014: 9, 0x1018: 0x40000404, 0x101C: weights.nbytes,
        0x1028: entries * rows << 16 | channels - 1, 0x102C: less_one(columns, rows),
        0x1030: weights.nbytes // 16 << 16 | width - 1, 0x1034: height * width - 1, 0x1038: 7,
        0x103C: entries << 16, 0x1040: 0x10000000, 0x1044: columns << 16 | entries, 0x1048: 0xB,
        0x1078: less_one(columns, rows), 0x107C: channels - 1, 0x1080: 0, 0x1088: FEATURES,
        0x1090: columns, 0x1094: rows * columns, 0x1110: WEIGHTS,
        0x118C: less_one(columns, columns), 0x301C: less_one(height, width), 0x3020: kernels - 1,
    }  # fmt: skip


def copy(pixels):
    """A DPU-only task on one surface of fp16."""
    return IDLE_DPU | {
        0x400C: 5, 0x4010: 0x40000002, 0x401C: pixels, 0x4020: pixels - 1, 0x4024: 0, 0x402C: 7,
        0x4030: 0x70F00, 0x4034: pixels - 1, 0x4050: 0x20000, 0x40B8: 0, 0x500C: pixels - 1,
        0x5010: 0, 0x5014: 7, 0x5018: FEATURES, 0x5044: 0x10041,
    }  # fmt: skip


def output_of(npu, task, folder):
    """Once the task has run, with nothing for the model or lint to remark on."""
    outcome = run(npu, task)
    assert (outcome.end, outcome.reason, outcome.assumed) == ("done", "", set())
    (folder / "task.txt").write_text("".join(f"{word:016x}\n" for word in link(npu, [task])[0]))
    assert rkre_lint(folder / "task.txt", "--soc", "rk3576") == []
    return npu.buffers[OUTPUT]


def resize_phase(npu, x, w):
    """Every other pixel of every other row, from a depthwise 2x2 kernel w[y, x, channel]."""
    channels, (height, width) = w.shape[2], (size - 1 for size in x.shape[1:])
    weights = (w - 128).astype(np.int8)
    load(npu, x, weights)
    registers = convolution(x, weights, height, width, channels) | {
        0x100C: 0x20000001, 0x1020: weights.nbytes, 0x1024: 0x1010000, 0x1074: 0x8080, 0x3018: 0xA,
        0x400C: 0x4000000C, 0x4010: 0, 0x401C: 4 * height * width, 0x4020: width - 1,
        0x4024: height - 1, 0x4028: 1, 0x402C: channels - 1, 0x4034: less_one(width, 1),
        0x4030: height * channels - 1 << 16 | 0x300, 0x4050: 0x23333, 0x40B4: 10,
        0x40B8: 2 * width + 1,
    }  # fmt: skip
    return Task(0xD).raw(registers)


@pytest.mark.parametrize("channels", [16, 48, 64])
def test_a_phase_of_a_bilinear_resize(npu, channels, tmp_path):
    x = RNG.integers(-128, 128, (channels, 4, 6)).astype(np.int8)
    w = RNG.integers(0, 256, (2, 2, channels))
    output = output_of(npu, resize_phase(npu, x, w), tmp_path)
    ours = from_cube(output, np.int8, (channels, 6, 10))
    sums = conv(x[None].astype(float), w.transpose(2, 0, 1)[:, None], group=channels)[0]
    assert np.abs(ours[:, ::2, ::2] - sums / 1024).max() <= 0.5
    for others in ours[:, 1::2], ours[:, :, 1::2]:
        assert (others.view(np.uint8) == UNWRITTEN).all()


def test_an_offset_of_weights_that_was_not_seen_is_refused(npu):
    task = resize_phase(npu, np.zeros((16, 3, 3), np.int8), np.zeros((2, 2, 16)))
    outcome = run(npu, task.raw({0x1074: 0x8001}))
    assert outcome.end == "unsupported" and "WEIGHT_OFFSET" in outcome.reason


def test_a_convolution_leaves_the_greatest_of_each_atom(npu, tmp_path):
    x, w = (RNG.integers(-9, 10, shape).astype(np.float16) for shape in ((8, 1, 21), (16, 8)))
    load(npu, x, w)
    registers = convolution(x, w, 1, 21, 16) | MAXIMA | {
        0x100C: 0x20200120, 0x1020: 16, 0x1024: 15, 0x3018: 0x10000200, 0x400C: 0x40000004,
        0x4014: 0xFBFB, 0x401C: 21, 0x4020: 2 * 21 - 1, 0x4030: 0xF10, 0x4034: less_one(21, 1),
        0x40B0: 0x10001, 0x40B8: 21, 0x40C8: 21, 0x40CC: 4, 0x40D0: 0x48FFFF,
    }  # fmt: skip
    output = output_of(npu, Task(0xD).raw(registers), tmp_path)
    atoms = output[: 21 * 16].view(np.float16).reshape(21, 8)
    assert (atoms[:, :2].T == (w @ x[:, 0]).reshape(2, 8, 21).max(1)).all()
    assert (atoms[:, 2:].view(np.uint16) == 0xFBFB).all()
    assert (output[21 * 16 :] == UNWRITTEN).all()


def test_the_greatest_of_each_atom_are_packed(npu, tmp_path):
    x = RNG.normal(-3, 2, (8, 1, 24)).astype(np.float16)
    load(npu, x)
    task = Task(0x18).raw(copy(24) | MAXIMA | {0x400C: 0x2000005, 0x401C: 3, 0x40C8: 3})
    output = output_of(npu, task, tmp_path)
    assert (output[:48].view(np.float16) == x.max(0)).all() and (output[48:] == UNWRITTEN).all()
    assert run(npu, task.raw({0x4024: 0x210000})).end == "unsupported"


def test_the_divider_needs_no_operation_of_the_alu(npu, tmp_path):
    x, y = RNG.uniform(1, 9, (2, 8, 1, 24)).astype(np.float16)
    load(npu, x)
    npu.put(OPERAND, to_cube(y, 8))
    task = Task(0x18).raw(copy(24) | {0x407C: 0x810021C8, 0x40B0: 0x10001, 0x5044: 0x10049})
    task.raw({0x5034: 0x40000048, 0x5038: OPERAND, 0x5040: 24})
    assert (from_cube(output_of(npu, task, tmp_path), np.float16, x.shape) == x / y).all()


def networks():
    folder = os.environ.get("RKRE_NETWORKS")
    paths = sorted(Path(folder).glob("*.rknn")) if folder else []
    return [pytest.param(path, id=path.stem) for path in paths if b"RKNPU f2" in path.read_bytes()]


@pytest.mark.parametrize("model", networks())
def test_each_layer_but_a_convolution_matches_numpy(model, tmp_path):
    if "on the CPU" in rkre("replay", model, status=(0, 2)).stderr:
        pytest.skip("it needs an operator that the CPU lacks")
    layers, file = rkre_json("layers", model, "--tensors", tmp_path), ModelFile(model)
    files = {entry["name"]: entry["file"] for layer in layers for entry in layer["files"]}
    for layer in layers:
        if layer["device"] != "npu" or layer["op"].startswith("Conv"):
            continue
        inputs, outputs = (
            [np.load(files[t["name"]]).astype(float) for t in layer[side] if t["name"] in files]
            for side in ("input_tensors", "output_tensors")
        )
        expected = inputs and reference(layer, file, inputs, outputs) or []
        for tensor, ours, right in zip(layer["output_tensors"], outputs, expected, strict=False):
            assert steps_off(layer, tensor, ours, right.reshape(ours.shape)) <= 1.001, layer["name"]
