"""The RK3576 at work: the vendor's models, generated products, and what boards showed to fail."""

import ast
import json
import lzma
import os
import re
import struct
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import to_array
from references import evaluate
from support import BUILD, PUBLIC, ROOT, SHARED, needs_shared, rkre, rkre_json, rkre_lint

sys.path.insert(0, str(BUILD / "python"))
import rkre as package  # noqa: E402

MODELS = PUBLIC / "gahingwoo+linux-rk3576-npu/rknn"
GRAPHS = {p.with_name(p.stem + "_rk3576.rknn"): p for p in sorted(MODELS.glob("*.onnx"))}
GRAPHS |= {p: p.with_suffix(".onnx") for p in SHARED.glob("networks/qin-yuhao*/model.rknn")}


def calibration(model):
    """The least and greatest value of each input and output, from the text that the file has."""
    text = re.search(rb"\{'attrs'[^\0]*", model.read_bytes()).group().decode()
    table = ast.literal_eval(text)["quant_tab"]
    return {name: (entry["min"][0], entry["max"][0]) for name, entry in table.items()}


def calibrated_inputs(model, graph):
    """Within what the model was quantized for. One that normalizes its inputs itself gets values
    near its means, since its later layers saturate on others."""
    rng, ranges = np.random.default_rng(1), calibration(model)
    constants = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    first = {node.op_type: node for node in reversed(graph.node)}
    inputs = []
    for info in (info for info in graph.input if info.name not in constants):
        shape = [size.dim_value or 1 for size in info.type.tensor_type.shape.dim]
        if "Div" in first:
            mean, deviation = (constants[first[op].input[1]] for op in ("Sub", "Div"))
            inputs.append(mean + deviation * rng.normal(0, 0.3, shape))
        else:
            inputs.append(rng.uniform(*ranges[info.name], shape))
    return inputs


def infer(model, folder, inputs, *options):
    for index, x in enumerate(inputs):
        np.save(folder / f"{index}.npy", x)
        options += ("--input", folder / f"{index}.npy")
    rkre("replay", model, "--tensors", folder, *options)
    return np.load(folder / "output0.npy").astype(float)


@needs_shared
@pytest.mark.parametrize("model", GRAPHS, ids=[path.stem for path in GRAPHS])
def test_models_match_their_graphs_on_one_core_and_two(model, tmp_path):
    graph = onnx.load(GRAPHS[model]).graph
    inputs = calibrated_inputs(model, graph)
    ours = infer(model, tmp_path, inputs)
    expected = evaluate(graph, inputs)[0].ravel()
    assert ours.ravel() @ expected / np.linalg.norm(ours) / np.linalg.norm(expected) >= 0.99
    np.testing.assert_array_equal(infer(model, tmp_path, inputs, "--cores", "2"), ours)


@needs_shared
def test_lint_finds_no_hazard_in_the_vendors_programs():
    models = [path for path in SHARED.rglob("*.rknn") if b"RKNPU f2" in path.read_bytes()]
    assert len(models) > 80
    for model in models:
        assert not {f["rule"] for f in rkre_lint(model)} & {h[0] for h in HAZARDS}, model


def registers(words):
    return {word & 0xFFFF: word >> 16 & 0xFFFFFFFF for word in words if word & 0xF000}


def words_of(task):
    return [int(word, 16) for word in (task.split() if isinstance(task, str) else task)]


@needs_shared
def test_a_product_has_the_geometry_of_the_vendors_layer(tmp_path):
    """All of the CNA and the CORE but the unused pad value, and the DPU's sizes and strides."""
    dpu = [*range(0x400C, 0x4038, 4), 0x40B8, 0x500C, 0x5010, 0x5014]
    with lzma.open(SHARED / "layers/rk3576.jsonl.xz", "rt") as lines:
        layers = [
            layer
            for layer in map(json.loads, lines)
            if layer.get("kernel_shape") == layer.get("strides") == [1, 1]
            and layer["group"] == 1
            and layer["inputs"][0][1] > 4
        ]
    assert len(layers) >= 27
    for layer in layers:
        (_, k, height, width), n = layer["inputs"][0], layer["output"][1]
        shape = ["-m", height * width, "-k", k, "-n", n, "-o", tmp_path / "ours.jsonl"]
        rkre("synth", "--soc", "rk3576", "--dtype", "int8", "--out-dtype", "int8", *shape)
        ours = [registers(words_of(t["words"])) for t in rkre_json("dump", tmp_path / "ours.jsonl")]
        theirs = [r for r in (registers(words_of(t)) for t in layer["tasks"]) if 0x1014 in r]
        compared = [o for o in theirs[0] if o < 0x4000 and o & 0xFFF != 4 and o != 0x1084] + dpu
        for tasks in ours, theirs:
            for address in 0x1088, 0x1110, 0x4018:
                start = tasks[0][address]
                for task in tasks:
                    task[address] -= start
        assert [{o: t[o] for o in compared} for t in ours] == [
            {o: t[o] for o in compared} for t in theirs
        ], (layer["inputs"], n)


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize(("k", "n"), [(33, 41), (4100, 70), (40, 3001)])
@pytest.mark.parametrize("dtype", [np.int8, np.float16])
def test_librkre_gives_numpys_product(dtype, k, n, cores):
    rng = np.random.default_rng(k)
    b = rng.integers(-9, 9, (k, n)).astype(dtype)
    weights = package.Npu(soc="rk3576", cores=cores).weights(b)
    for m in 1, 67:
        a = rng.integers(-9, 9, (m, k)).astype(dtype)
        np.testing.assert_array_equal(weights.matmul(a), a.astype(float) @ b.astype(float))


@pytest.mark.parametrize("driver", ["rknpu", "rocket"])
def test_selftest_has_products_of_both_types(driver, tmp_path):
    command = [BUILD / "rkre", "selftest", "--device", "auto", "-o", tmp_path / "out.jsonl"]
    rkre("run", "--soc", "rk3576", "--driver", driver, "--fail-on-fault", "--", *command)
    cases = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    verdicts = {case["case"]: case["verdict"] for case in cases if "verdict" in case}
    assert verdicts["int8 8x10240x128, native, 1 core"] == verdicts["fp16 output"] == "agree"
    assert set(verdicts.values()) == {"agree"}


INT8 = "--dtype int8 --out-dtype int8 --shift 12"
# A rule, its severity, a sound program, what breaks it, and the software NPU's verdict on that.
HAZARDS = [
    ("cbuf-overflow", "error", f"{INT8} -m 4900 -k 64 -n 32", "WEIGHT_BASE=4096", "different"),
    ("cbuf-overflow", "error", f"{INT8} -m 4356 -k 64 -n 32", "WEIGHT_BASE=4608", "different"),
    ("weight-room", "error", f"{INT8} -m 4 -k 64 -n 32", "WEIGHT_BASE=7168", "hung"),
    ("weight-room", "error", f"{INT8} -m 4 -k 4096 -n 32", "WEIGHT_BASE=6144", "hung"),
    ("weight-span", "error", f"{INT8} -m 4 -k 4000 -n 96", "WEIGHT_BASE=5120", "different"),
    ("data-enable", "error", f"{INT8} -m 4 -k 64 -n 32", "CNA_CBUF_DATA_CON=0x404", "different"),
    ("float-setup", "error", "-m 4 -k 64 -n 32", "FLOAT_EN=0", "different"),
    ("float-setup", "error", "-m 4 -k 64 -n 32", "OW_EN=1", "different"),
    ("size-e-last", "error", f"{INT8} -m 4 -k 64 -n 56", "SIZE_E_LAST=0", "hung"),
    ("wide-output", "warning", "--dtype int8 -m 4 -k 64 -n 32", "DPU_BS_CFG=0x21111", "different"),
    ("task-weights", "warning", f"{INT8} -m 4 -k 32 -n 2944", "WEIGHT_KERNELS=3071", None),
    (
        "shared-banks",
        "warning",
        f"{INT8} -m 64 -k 64 -n 32 --cores 2",
        "CNA_CBUF_DATA_CON=0x40000404 DATA_BASE=0 FETCH_BASE=0",
        None,
    ),
]


def rules_after(path, settings, folder):
    """What lint finds once fields or registers have other values in every task."""
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    places = {}
    for register in json.loads((ROOT / "dict/rk3576/registers.json").read_text())["registers"]:
        offset = int(register["offset"], 16)
        places[register["name"]] = offset, 0, 31
        for field in register["fields"]:
            bits = [int(bit) for bit in field["bits"].split(":")]
            places.setdefault(field["name"], (offset, bits[-1], bits[0]))
    for task in (line for line in lines if line.get("event") == "task"):
        words = words_of(task["words"])
        for name, value in (setting.split("=") for setting in settings.split()):
            offset, low, high = places[name]
            mask = (2 << high) - (1 << low) << 16
            words = [
                word & ~mask | int(value, 0) << low + 16 if word & 0xFFFF == offset else word
                for word in words
            ]
        task["words"] = " ".join(f"{word:016x}" for word in words)
    (folder / "broken.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return {(f["rule"], f["severity"]) for f in rkre_lint(folder / "broken.jsonl")}


@pytest.mark.parametrize(("rule", "severity", "product", "settings", "verdict"), HAZARDS)
def test_hazards(rule, severity, product, settings, verdict, tmp_path):
    sound = tmp_path / "sound.jsonl"
    rkre("synth", "--soc", "rk3576", *product.split(), "--seed", 1, "-o", sound)
    assert rkre_lint(sound) == []
    assert (rule, severity) in rules_after(sound, settings, tmp_path)
    if verdict:
        assert rkre_json("replay", sound, "--set", settings, status=1)[0]["verdict"] == verdict


@needs_shared
def test_a_wide_pool_of_overlapping_windows(tmp_path):
    model = PUBLIC / "gregordinary+rocket-userspace/rknn/pool/max_c32_k3s1_16.rknn"
    command = [BUILD / "rkre", "replay", model, "--device", "auto"]
    rkre("trace", "--virtual", "--soc", "rk3576", "-o", tmp_path / "run.jsonl", "--", *command)
    for width in 32, 33:
        found = rules_after(tmp_path / "run.jsonl", f"CUBE_OUT_WIDTH={width - 1}", tmp_path)
        assert (("pool-overlap", "error") in found) == (width == 33)


def test_a_bit_in_no_known_field_is_refused(tmp_path):
    rkre("synth", "--soc", "rk3576", "-m", 4, "-k", 32, "-n", 16, "-o", tmp_path / "job.jsonl")
    done = rkre("replay", tmp_path / "job.jsonl", "--set", "CNA_CONV_CON3=0x1000009", status=1)
    assert "CNA_CONV_CON3 & 0x1000000" in done.stdout


def test_rows_may_be_fetched_one_at_a_time(tmp_path):
    job = tmp_path / "job.jsonl"
    rkre("synth", "--soc", "rk3576", "-m", 36, "-k", 32, "-n", 16, "--seed", 1, "-o", job)
    rkre("replay", job, "--set", "GROUP_LINE_OFF=1", "--set", "CNA_DMA_CON1=6")
    rkre("replay", job, "--set", "GROUP_LINE_OFF=1", status=1)


@needs_shared
def test_the_offset_of_an_added_tensor_has_16_bits(tmp_path):
    model = PUBLIC / "gregordinary+rocket-userspace/rknn/add/bare_add_c32_16.rknn"
    short, long, none = (
        infer(model, tmp_path, [], "--set", f"DPU_EW_CVT_OFFSET_VALUE={value}")
        for value in (0xFFF4, 0xFFFFFFF4, 0)
    )
    assert (short == long).all() and (short <= none).all() and (short < none).any()


@needs_shared
def test_the_second_byte_of_a_depthwise_weight_reaches_128(tmp_path):
    data = (MODELS / "dw_rk3576.rknn").read_bytes()
    size = 2 * 9 * 32
    starts = [match.end() for match in re.finditer(re.escape(size.to_bytes(4, "little")), data)]
    [start] = [
        at
        for at in starts
        if len(set(data[at : at + size])) > 100 and len(set(data[at + 2 : at + size : 64])) == 1
    ]
    outputs = []
    for first, second in (-100, -128), (14, 14), (-100, 127):
        weights = np.int8([first, first, second, second] * (size // 4)).tobytes()
        (tmp_path / "dw.rknn").write_bytes(data[:start] + weights + data[start + size :])
        outputs.append(infer(tmp_path / "dw.rknn", tmp_path, []))
    assert (outputs[0] == outputs[1]).all() and (outputs[0] != outputs[2]).any()


@needs_shared
def test_an_image_is_padded_with_its_zero_point_in_every_channel(tmp_path):
    """Toolkit 1.6.2 extends the sign of one byte, in both registers."""
    model = MODELS / "conv0_rk3576.rknn"
    data = model.read_bytes()
    for offset, value in (0x1070, 0), (0x1084, 0x808080):
        old, new = (struct.pack("<HIH", offset, v, 0x201) for v in (value, 0xFFFFFF80))
        assert old in data
        data = data.replace(old, new)
    (tmp_path / "old.rknn").write_bytes(data)
    assert (infer(tmp_path / "old.rknn", tmp_path, []) == infer(model, tmp_path, [])).all()


@needs_shared
def test_the_column_right_of_an_image_has_a_pixel_of_its_own(tmp_path):
    options = MODELS / "conv0_rk3576.rknn", tmp_path, [], "--set", "CNA_PAD_CON0=0x1010000", "--set"
    plain, other = (infer(*options, f"IMAGE_PAD_VALUE={value}") for value in (0, 0xF0F0F0))
    assert (plain[..., :-1] == other[..., :-1]).all() and (plain != other).any()


@needs_shared
def test_layers_counts_all_of_an_image_as_read():
    layer = rkre_json("layers", MODELS / "conv0_rk3576.rknn")[1]
    assert layer["bytes_by_operand"]["input"] == 3 * 224 * 224


def twins():
    folder = os.environ.get("RKRE_NETWORKS")
    models = sorted(Path(folder).glob("*rk3576.rknn")) if folder else []
    pairs = [(path, path.with_name(path.name.replace("rk3576", "rk3588"))) for path in models]
    return [pair for pair in pairs if pair[1].exists()]


@pytest.mark.skipif(not twins(), reason="RKRE_NETWORKS has no network for both RK3576 and RK3588")
def test_a_network_gives_the_layers_that_it_gives_on_the_rk3588(tmp_path):
    for index, pair in enumerate(twins()):
        layers = []
        for model in pair:
            folder = tmp_path / str(index) / model.stem
            folder.parent.mkdir(exist_ok=True)
            rkre("layers", model, "--tensors", folder)
            layers.append({path.name[4:]: np.load(path).ravel() for path in folder.glob("[0-9]*")})
        assert layers[0].keys() & layers[1].keys()
        for name in layers[0].keys() & layers[1].keys():
            ours, theirs = layers[0][name], layers[1][name]
            assert np.linalg.norm(ours - theirs) <= 0.06 * np.linalg.norm(theirs), name
