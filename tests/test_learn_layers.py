"""Learning the convolution from the layers of networks."""

import json
import os
import random

import pytest
from formulas import compiled
from support import SHARED, needs_shared, rkre, rkre_error, rkre_json, write_lines


def word(offset, value):
    return f"{ {1: 0x0201, 4: 0x1001}[offset >> 12]:04x}{value:08x}{offset:04x}"


def network(path, seed, odd_layers=(), toolkit="1.6.0"):
    """Twelve layers from a made-up compiler, each in two tasks. Its rules are not the vendor's."""
    rng = random.Random(seed)
    tensors, layers, tasks = [], [], []
    for index in range(12):
        channels, kernels = rng.randrange(5, 200), rng.randrange(1, 200)
        height, width, size = rng.randrange(9, 60), rng.randrange(9, 60), rng.choice([1, 3, 5])
        out_h, out_w = height - size + 1, width - size + 1
        shapes = [1, channels, height, width], [kernels, channels, size, size]
        for shape in (*shapes, [1, kernels, out_h, out_w]):
            tensors.append({"type": "int8", "shape": shape})
        places = {"inputs": [3 * index, 3 * index + 1], "outputs": [3 * index + 2]}
        attributes = {"kernel_shape": [size, size]}
        layers.append({"name": f"c{index}", "op": "Conv", "attributes": attributes, **places})
        cut = rng.randrange(1, out_h)
        for y0, rows in (0, cut), (cut, out_h - cut):
            registers = {
                0x1030: 3 * kernels * channels + 1000 * (index in odd_layers),
                0x1034: channels + 7 if toolkit < "2" else 5 * size,
                0x1038: size << 24 | size << 16,
                0x1040: 1,
                0x1184: rng.getrandbits(31),
                0x4010: 0,
                0x4020: 0x10000 * seed + 48 * y0,
                0x4030: out_w - 1,
                0x4034: rows - 1,
                0x403C: kernels - 1 << 16,
            }
            words = " ".join(word(*item) for item in registers.items())
            record = {"enable_mask": 13, "int_mask": 0x300, "amount": len(registers)}
            tasks.append({"event": "task", "index": len(tasks), "op_idx": index, "words": words})
            tasks[-1] |= record
    graph = {"toolkit": toolkit, "inputs": [], "outputs": [], "layers": layers, "tensors": tensors}
    submit = {"event": "submit", "id": 0, "flags": 5, "task_number": 24, "tasks": 24}
    submit["slots"] = [[0, 24]] + [[0, 0]] * 4
    header = {"rkre": 1, "soc": "rk3588", "graph": graph}
    return write_lines(path, [header, submit, *tasks, {"event": "end"}])


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks")
    return [
        network(folder / f"{n}.jsonl", n, [4] if n == 2 else [], "2.3.0" if n % 2 else "1.6.0")
        for n in range(10)
    ]


@pytest.fixture(scope="module")
def fields(models):
    found = rkre_json("learn", "--op", "conv", *models[:8], "--hold-back", models[8])
    return {field["field"]: field for field in found}


def test_an_odd_layer_is_listed_and_bends_nothing(fields, models):
    field = fields["WEIGHT_BYTES"]
    values = {"kernels": 1000, "tile_n": 1000, "channels": 777, "real_channels": 777}
    assert compiled(field["formula"])(values) == 3 * 1000 * 777
    assert (field["held_back"], field["held_right"]) == (24, 24)
    assert [(o["layer"], o["value"] - o["predicted"]) for o in field["outliers"]] == [
        (f"{models[2]}: layer 4 Conv c4", 1000)
    ] * 2


def test_toolkits_that_differ_get_a_case_each(fields):
    formula = compiled(fields["WEIGHT_BYTES_PER_KERNEL"]["formula"])
    values = {"channels": 900, "real_channels": 900, "kernel_h": 7, "kernel_w": 7}
    assert [formula(values | {"toolkit": major}) for major in (1, 2)] == [907, 35]


def test_tiles_names_and_noise(fields):
    assert (fields["DST_BASE_ADDR"]["buffer"], fields["DST_BASE_ADDR"]["formula"]) == (
        "c",
        "y0 * 48",
    )
    assert fields["WEIGHT_WIDTH"]["formula"] == "kernel_w"
    assert fields["WEIGHT_HEIGHT"]["formula"] == "kernel_h"
    assert fields["PAD_VALUE"]["formula"] is None


def test_whole_models_are_held_back_and_the_proposal_merges(models, tmp_path):
    text = rkre("learn", "--op", "conv", *models, "-o", tmp_path / "proposal").stdout
    assert text.startswith("240 tasks of 120 layers of 10 models; 48 held back")
    assert "layer 4 Conv c4 has" in text
    rkre("merge", tmp_path / "proposal", tmp_path / "mine")
    merged = json.loads((tmp_path / "mine/rk3588/conv.json").read_text())
    names = {entry["field"].split(".")[1] for entry in merged["fields"]}
    assert "WEIGHT_BYTES" in names and "WEIGHT_BYTES_PER_KERNEL" not in names


def test_bad_input(models, tmp_path):
    assert "the operators are gemm, conv" in rkre_error("learn", "--op", "fft", models[0])
    alone = "learn", "--op", "conv", models[0], "--hold-back", models[0]
    assert "every model is held back" in rkre_error(*alone)
    assert "needs --op conv" in rkre_error("learn", models[0], "--hold-back", models[1])
    rkre("synth", "-m", 4, "-k", 32, "-n", 16, "-o", tmp_path / "gemm.jsonl")
    assert "gemm.jsonl: has no layers" in rkre_error(
        "learn", "--op", "conv", tmp_path / "gemm.jsonl"
    )


@needs_shared
@pytest.mark.skipif(not os.environ.get("RKRE_FULL"), reason="RKRE_FULL is not set")
def test_real_networks(tmp_path):
    def find(*names):
        return [next((SHARED / "networks").glob(f"*/{name}.rknn")) for name in names]

    training = find("mobilefacenet", "best", "det_500m_fp16", "mobilenetv2_3588", "yolov5")
    held = [word for model in find("det_2.5g_int8", "head") for word in ("--hold-back", model)]
    found = rkre_json("learn", "--op", "conv", *training, *held, "-o", tmp_path)
    sizes = [f for f in found if f["varies"] and "_SIZE" in f["name"].split(".")[0]]
    assert len(sizes) > 15 and all(f["held_right"] == f["held_back"] > 50 for f in sizes)
