"""Layers of public networks, against a separate reader, the model, NumPy and ONNX Runtime."""

import csv
import importlib.util
import json
import lzma
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from functools import cache

import jsonschema
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import (
    BUILD,
    ROOT,
    RUNTIME,
    SHARED,
    needs_runtime,
    needs_shared,
    read_lines,
    rkre,
    rkre_error,
    rkre_json,
    write_lines,
)

pytestmark = needs_shared
FULL = bool(os.environ.get("RKRE_FULL"))
NETWORKS = SHARED / "networks"
MODELS = sorted(NETWORKS.glob("*/*.rknn"))
HAS_ONNXRUNTIME = importlib.util.find_spec("onnxruntime") is not None
ONNX_PYTHON = os.environ.get("RKRE_ONNX_PYTHON", sys.executable if HAS_ONNXRUNTIME else "")


def model(name):
    return next(path for path in MODELS if path.stem == name)


def some(quick, rest):
    return [*quick, *(name for name in rest if FULL and name not in quick)]


@cache
def layers(path):
    return rkre_json("layers", path)


def container(path):
    with path.open("rb") as file:
        return int.from_bytes(file.read(16)[8:], "little")


def test_layers_and_task_counts_agree_with_a_separate_reader():
    with (NETWORKS / "MANIFEST.tsv").open() as lines:
        files = {
            (r["origin_repo"], r["path"]): r["file"] for r in csv.DictReader(lines, delimiter="\t")
        }
    seen = Counter()
    for table in (SHARED / "layers").glob("*.jsonl.xz"):
        for known in map(json.loads, lzma.open(table, "rt")):
            if file := files.get((known["repo"], known["path"])):
                row = layers(NETWORKS / file)[known["node"]]
                # An old container stores no task that loads a LUT; the runtime makes it.
                made = known["container"] < 6 and any("LUT load" in c for c in row["computes"])
                ours = row["op"], row["outputs"][0], row["task_count"] - made
                assert ours == (known["op"], known["output"], len(known["tasks"])), (file, row)
                assert row["inputs"][: len(known["inputs"])] == known["inputs"]
                seen[known["container"]] += 1
    print(seen)
    assert seen[6] > 500


@needs_runtime
@pytest.mark.parametrize(
    "name", some(["test_conv_c1"], [p.stem for p in MODELS if "wakeword" in p.parent.name])
)
def test_task_counts_are_those_that_the_runtime_submits(tmp_path, name):
    """The separate reader lists a layer once, so it leaves out models that repeat another's."""
    rkre("probe", "--runtime", RUNTIME, "--model", model(name), "-o", tmp_path / "run.jsonl")
    submitted = Counter()
    for line in read_lines(tmp_path / "run.jsonl"):
        if line.get("event") == "submit":
            start, count = line["slots"][0]
        elif line.get("event") == "task" and start <= line.get("index", 0) < start + count:
            submitted[line["op_idx"]] += 1
    assert submitted == {
        r["index"]: r["task_count"] for r in layers(model(name)) if r["task_count"]
    }


# What some task of a layer must say, for each part of its operator's name.
SAYS = {
    "Conv": r"convolution",
    "ConvTranspose": r"transposed .*convolution",
    "Add": r", add",
    "Mul": r", multiply",
    "Pow": r", multiply",
    "Relu": r", ReLU",
    "PRelu": r", PReLU",
    "LeakyRelu": r", LeakyReLU",
    "Clip": r", clip",
    "Elu": r"LUT \(ELU\)",
    "Gelu": r"LUT \(GELU\)",
    "Swish": r"LUT \(SiLU\)",
    "HardSwish": r"LUT \(hard swish\)",
    "HardSigmoid": r"LUT \(hard sigmoid\)",
    "Sigmoid": r"LUT \(sigmoid\)",
    "Tanh": r"LUT \(tanh\)",
    "Mish": r"LUT \(mish\)",
    "Softplus": r"LUT \(softplus\)",
    "Div": r", divide",
    "MatMul": r"convolution 1x1",
    "MaxPool": r"max pooling",
    "AveragePool": r"average pooling",
    "Resize": r"resize",
    "Expand": r"broadcast",
    "BatchNormalization": r"multiply .*, add",
    "Transpose": r"transpose|regrouping",
    "DataConvert": r" to (int|fp)\d+",
    "Softmax13": r"(?s)LUT \(exp\).*divide",
    "SDPAttention": r"(?s)convolution.*LUT \(exp\).*divide",
    **dict.fromkeys(["Concat", "Split", "Slice", "Pad", "Reshape"], r"copy|transpose"),
}


def fits(row):
    said = "\n".join(row["computes"])
    op = re.sub(r"^ex|Ex(?=[A-Z])", "", row["op"])
    parts = re.findall("|".join(sorted(SAYS, key=len, reverse=True)), op)
    if (
        "".join(parts) != op
        or "unknown" in said
        or not all(re.search(SAYS[p], said) for p in parts)
    ):
        return False
    if parts[0] != "Conv":
        return True
    given = row["attributes"]
    (y, x), kernel = given["strides"], "{}x{}".format(*given["kernel_shape"])
    stride = "" if x == y == 1 else f", stride {y}" if x == y else f", stride {y}x{x}"
    kind = "depthwise " if given["group"] > 1 else ""
    return re.search(rf"\d {kind}convolution {kernel}{stride}(?!, stride)", said) is not None


def test_descriptions_from_registers_fit_the_operators():
    rows = [r for path in MODELS if container(path) == 6 for r in layers(path) if r["task_count"]]
    misfits = Counter((row["op"], *row["computes"][:2]) for row in rows if not fits(row))
    print(len(rows), misfits.total(), *misfits.items(), sep="\n")
    assert len(rows) > 1500 and misfits.total() < 0.05 * len(rows)


def test_multiply_adds_are_those_of_the_graph():
    checked = 0
    for row in (row for path in MODELS if container(path) == 6 for row in layers(path)):
        if re.match("Conv(?!Transpose)", row["op"]) and row["task_count"]:
            given = row["attributes"]
            per_output = row["inputs"][0][1] // given["group"] * np.prod(given["kernel_shape"])
            checked += 1
            assert row["macs"] == np.prod(row["outputs"][0]) * per_output, row
    assert checked > 1000


@pytest.mark.parametrize(
    "name",
    some(
        ["track_backbone_T", "sub_fix_after_block0", "lprnet", "model"],
        [p.stem for p in MODELS if container(p) <= 6],
    ),
)
def test_traffic_is_what_the_model_touches(name):
    """The model's count is of distinct bytes per task, in units of 8. Of a block of per-channel
    operands, it reads only the real channels."""
    tool = BUILD / "tests/tools/model_traffic"
    lines = subprocess.run([tool, model(name)], check=True, capture_output=True, text=True).stdout
    tasks = defaultdict(list)
    for line in lines.splitlines():
        layer, *moved = map(int, line.split()[:3])
        tasks[layer].append(moved)
    compared, exact, differing = 0, 0, []
    for row in layers(model(name)):
        moved = np.array(tasks[row["index"]]).reshape(-1, 2)
        if not len(moved) or moved.min() < 0:
            continue
        compared += 1
        ours = row["bytes_read"], row["bytes_written"]
        excess = ours - moved.sum(0)
        # A row of an image may end inside a unit.
        image_rows = row["inputs"][0][2] if row["index"] == 1 and len(row["inputs"][0]) == 4 else 0
        # Where both of a task's readers fetch the same bytes, the bus sees them once.
        twice = row["bytes_by_operand"]["ew"] if re.search("Add|Mul|Pow|Norm", row["op"]) else 0
        if (
            excess.min() < -8 * (len(moved) + image_rows)
            or (excess > [twice + 64 * len(moved), 16 * len(moved)]).any()
        ):
            differing.append(
                (row["index"], row["op"], ours, moved.sum(0).tolist(), row["computes"][-1])
            )
        exact += (abs(excess) <= 64 * len(moved)).all()
    print("TRAFFIC", sum(map(bool, tasks.values())), compared, exact, name)
    if not compared:
        pytest.skip(f"the model runs none of its layers: {lines.splitlines()[-1]}")
    assert not differing


def tensors_of(path, folder, *options):
    rows = rkre_json("layers", path, "--tensors", folder, *options)
    return rows, {file["name"]: np.load(file["file"]) for row in rows for file in row["files"]}


def error_of(ours, expected, floor=1e-9):
    """The error's root mean square, over `floor` and that of the values."""
    ours, expected = ours.ravel().astype(float), expected.ravel().astype(float)
    return np.sqrt(np.mean((ours - expected) ** 2)) / (np.sqrt(np.mean(expected**2)) + floor)


def errors_against_onnx_runtime(path, folder):
    """By layer. The compiler adds to the names of tensors that it reshapes, and makes its own."""
    if not ONNX_PYTHON:
        pytest.skip("onnxruntime is not installed, and RKRE_ONNX_PYTHON is not set")
    run = folder / "run.jsonl"
    rkre("probe", "--runtime", RUNTIME, "--model", path, "--tensors", folder, "-o", run)
    command = [ONNX_PYTHON, ROOT / "tests/onnx_tensors.py", path.with_suffix(".onnx")]
    subprocess.run([*command, folder / "ort.npz", *sorted(folder.glob("input*.npy"))], check=True)
    saved = np.load(folder / "ort.npz")
    expected = {key: saved[f"arr_{i}"] for i, key in enumerate(saved["names"])}
    rows, ours = tensors_of(run, folder / "layers")
    assert all(row["files"] for row in rows if row["task_count"] and row["outputs"])
    errors = {}
    for row in rows:
        for key in (file["name"] for file in row["files"]):
            alike = [
                e
                for name, e in expected.items()
                if key.startswith(name) and e.size == ours[key].size
            ]
            if alike and (key in expected or row["op"] != "Transpose"):
                # The vendor's LUTs are off by 1e-4 or so, however small the values.
                error = min(error_of(ours[key], e, floor=0.05) for e in alike)
                errors[row["index"]] = max(error, errors.get(row["index"], 0))
    print("unmatched:", Counter(r["op"] for r in rows if r["files"] and r["index"] not in errors))
    return errors, sum(bool(row["files"]) for row in rows)


@needs_runtime
@pytest.mark.parametrize(
    "name",
    some(
        ["BCResNet-t2-npu-fixed", "combined_model_dwaq"],
        ["alexa_v0.1", "timer_v0.1", "fusionmodel_480_80"],
    ),
)
def test_tensors_match_onnx_runtime(tmp_path, name):
    errors, saved = errors_against_onnx_runtime(model(name), tmp_path)
    print(name, saved, len(errors), max(errors.values()))
    assert len(errors) > 0.6 * saved and max(errors.values()) < 0.01


@needs_runtime
@pytest.mark.skipif(not FULL, reason="slow; set RKRE_FULL=1")
def test_the_first_wrong_tensor_of_a_miscompiled_model_shows_the_cause(tmp_path):
    errors, _ = errors_against_onnx_runtime(model("BCResNet-t2-Focal-ep110"), tmp_path)
    first = min(index for index, error in errors.items() if error > 0.01)
    fields = ["--field", "0x5018,0x5038"]
    add = rkre_json("dump", "--layer", first, *fields, tmp_path / "run.jsonl")[-1]
    assert add["layer"]["op"] == "AddRelu" and len(add["fields"]) == 2
    assert len(set(add["fields"].values())) == 1


def convolve(x, weights, given):
    top, left, bottom, right = given["pads"]
    padded = np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)])
    (y_step, x_step), (y_gap, x_gap), (_, _, height, width) = (
        given["strides"],
        given["dilations"],
        weights.shape,
    )
    reach = (height - 1) * y_gap + 1, (width - 1) * x_gap + 1
    windows = sliding_window_view(padded, reach, (2, 3))[:, :, ::y_step, ::x_step, ::y_gap, ::x_gap]
    if given["group"] > 1:
        return np.einsum("bcyxij,cij->bcyx", windows, weights[:, 0])
    return np.einsum("bcyxij,ncij->bnyx", windows, weights, optimize=True)


@pytest.mark.parametrize("name", some(["test_stack_2"], ["BCResNet-t2-npu-fixed", "mobilefacenet"]))
def test_each_convolution_follows_from_its_input_and_its_extracted_weights(tmp_path, name):
    rows, values = tensors_of(model(name), tmp_path)
    constants = defaultdict(dict)
    for file in rkre_json("extract", model(name), "-o", tmp_path):
        constants[file["layer"]["index"]][file["operand"]] = np.load(file["file"])
    checked = 0
    for row in rows:
        x = values.get(row["input_tensors"][0]["name"]) if row["inputs"] else None
        if row["op"] in ("Conv", "ConvRelu") and x is not None:
            own = constants[row["index"]]
            y = (
                convolve(x, own["weights"], row["attributes"])
                + own.get("bias", np.zeros(1))[:, None, None]
            )
            y = np.maximum(y, 0) if row["op"] == "ConvRelu" else y
            assert error_of(values[row["output_tensors"][0]["name"]], y, 1e-4) < 2e-3, row["name"]
            checked += 1
    assert checked >= 5


def with_one_weight_changed(path, layer, copy):
    """Finds the layer's first two weights in the file, which lie side by side in a 1x1 kernel."""
    rkre("extract", path, "--layer", layer, "--operand", "weights", "-o", copy.with_suffix(".npy"))
    first = np.load(copy.with_suffix(".npy")).ravel()[:8].astype(np.float16)
    data = path.read_bytes()
    assert data.count(first.tobytes()) == 1
    copy.write_bytes(
        data.replace(first.tobytes(), (first + np.eye(8)[0] / 2).astype(np.float16).tobytes())
    )
    return copy


@pytest.mark.parametrize("recorded", [False, pytest.param(True, marks=needs_runtime)])
def test_one_changed_weight_is_traced_to_its_layer(tmp_path, recorded):
    path = model("combined_model_dwaq")
    pointwise = [
        r
        for r in layers(path)
        if r["op"].startswith("Conv") and r["attributes"]["kernel_shape"] == [1, 1]
    ]
    row = pointwise[2]
    sides = [path, with_one_weight_changed(path, row["index"], tmp_path / "changed.rknn")]
    for i, side in enumerate(sides if recorded else []):
        sides[i] = tmp_path / f"{i}.jsonl"
        rkre("probe", "--runtime", RUNTIME, "--model", side, "-o", sides[i])
    options = [] if recorded else ["--run"]
    assert (
        f"first to differ: layer {row['index']} {row['op']} "
        in rkre("diff", *options, *sides, status=1).stdout
    )
    first = next(d for d in rkre_json("diff", *options, *sides, status=1) if d["part"] == "layers")
    name = row["output_tensors"][0]["name"]
    a, b = (
        tensors_of(side, tmp_path / f"{i}", "--layer", row["index"])[1][name]
        for i, side in enumerate(sides)
    )
    assert (first["a"]["layer"]["name"], first["differing"]) == (row["name"], (a != b).sum())
    assert first["largest_error"] == pytest.approx(np.abs(a - b).max()) and first["at"][1] == 0
    assert first["relative_error"] == pytest.approx(error_of(b, a), 1e-3)
    assert rkre("diff", "--run", sides[0], sides[0]).stdout.startswith("0 of ")


@needs_runtime
@pytest.mark.parametrize("name", some(["test_stack_4"], ["mobilefacenet", "det_2.5g_int8"]))
def test_a_run_keeps_its_graph_and_gives_the_same_tensors_on_three_cores(tmp_path, name):
    for mask in (1, 7):
        done = rkre(
            "probe",
            "--runtime",
            RUNTIME,
            "--model",
            model(name),
            "--core-mask",
            mask,
            "-o",
            tmp_path / f"{mask}.jsonl",
        )
        assert done.stderr == ""
    schema = json.loads((ROOT / "docs/capture.schema.json").read_text())
    header = read_lines(tmp_path / "1.jsonl")[0]
    jsonschema.validate(header, schema)
    assert set(header["graph"]) <= set(schema["$defs"]["graph"]["properties"])
    for part in ("layer", "tensor"):
        members = {key for item in header["graph"][part + "s"] for key in item}
        assert members <= set(schema["$defs"][part]["properties"])
    as_run = rkre_json("layers", tmp_path / "1.jsonl")
    assert [(r["name"], r["task_count"]) for r in as_run] == [
        (r["name"], r["task_count"]) for r in layers(model(name))
    ]
    assert re.match(
        r"0 of \d\d+ ", rkre("diff", "--run", tmp_path / "1.jsonl", tmp_path / "7.jsonl").stdout
    )
    assert "is not a run of" in rkre_error(
        "layers", tmp_path / "1.jsonl", "--model", model("test_stack_2")
    )


@needs_runtime
def test_a_layer_of_a_model_or_of_its_run_is_held_against_a_synthesized_program(tmp_path):
    path, run, mine = model("test_stack_2"), tmp_path / "run.jsonl", tmp_path / "mine.jsonl"
    rkre("probe", "--runtime", RUNTIME, "--model", path, "-o", run)
    rkre("synth", "-m", 4, "-k", 32, "-n", 32, "-o", mine)
    *_, row = (r for r in layers(path) if r["op"].startswith("Conv") and r["task_count"] == 1)
    options = ["--only", "fields", "--layer", row["index"]]
    of_model = rkre_json("diff", *options, path, mine, status=1)
    of_run = rkre_json("diff", *options, "--model", path, run, mine, status=1)
    assert {d["a"]["layer"]["index"] for d in of_model + of_run} == {row["index"]}
    assert Counter(d["name"] for d in of_model) == Counter({d["name"] for d in of_run})
    assert "is not a run of" in rkre_error("diff", "--model", path, mine, mine)


@needs_runtime
def test_a_run_of_an_old_container_with_cpu_layers(tmp_path):
    run = tmp_path / "run.jsonl"
    assert rkre("probe", "--runtime", RUNTIME, "--model", model("head"), "-o", run).stderr == ""
    rows, values = tensors_of(run, tmp_path)
    assert {row["device"] for row in rows if row["files"]} == {"cpu", "npu"}
    assert all(row["files"] for row in rows if row["task_count"])
    given, pooled = (
        values[rows[8][side][0]["name"]] for side in ("input_tensors", "output_tensors")
    )
    before = values[rows[7]["input_tensors"][0]["name"]]
    assert (
        rows[6]["device"] == "cpu"
        and error_of(pooled, before.mean((2, 3))) < 2e-3 < np.abs(given).max()
    )


@needs_runtime
def test_an_old_containers_tasks_are_found_however_they_are_numbered(tmp_path):
    """For several cores, the runtime makes programs in an order that the file does not have."""
    run = tmp_path / "run.jsonl"
    rkre("probe", "--runtime", RUNTIME, "--model", model("head"), "-o", run)
    expected, values = tensors_of(run, tmp_path / "a")
    header, *events = read_lines(run)
    del header["graph"]
    for event in events:
        if event["event"] == "task":
            event["index"] = event.get("index", 0) + 1
        elif event["event"] == "submit":
            event["slots"] = [[start + bool(count), count] for start, count in event["slots"]]
    write_lines(run, [header, *events])
    rows, again = tensors_of(run, tmp_path / "b", "--model", model("head"))
    assert [row["task_count"] for row in rows] == [row["task_count"] for row in expected]
    np.testing.assert_equal(again, values)


def test_extract_gives_the_lut_of_a_model(tmp_path):
    path = model("sub2_after_sigmoid")
    [row] = (row for row in layers(path) if "Sigmoid" in row["op"])
    rkre("extract", path, "--layer", row["index"], "--operand", "lut", "-o", tmp_path / "lut.npy")
    tables = np.load(tmp_path / "lut.npy").astype(float)
    curve = np.concatenate([tables[0], tables[1, 1:]]) / tables[1, 0] / 2
    logits = np.log(curve / (1 - curve))[256:-256]
    assert (
        tables.shape == (2, 513)
        and np.abs(logits - np.linspace(logits[0], logits[-1], 513)).max() < 0.01
    )

    task = rkre_json("dump", "--cores", 1, "--layer", row["index"], path)[-1]["task"]
    done = rkre("extract", path, "--task", task, "-o", tmp_path / "task")
    assert "left out" in done.stderr and "output" in done.stderr
    assert np.array_equal(np.load(tmp_path / "task/lut.npy"), tables)


@pytest.mark.parametrize(
    ("name", "summary", "pipeline"),
    [
        ("conv_relu_i8", "bias, ReLU", "relu("),
        ("conv_relu6_f16", "bias, clip (ReLU6)", ", 0, 6)"),
        ("addconst_c32_16", ", add", "(in + bs_add) * bs_mul"),
    ],
)
def test_the_rk3576_has_limits_and_reads_its_constants_from_memory(name, summary, pipeline):
    with lzma.open(SHARED / "layers/rk3576.jsonl.xz", "rt") as lines:
        *_, layer = (json.loads(line) for line in lines if f"/{name}.rknn" in line)
    [task] = rkre_json("dump", "--brief", "--soc", "rk3576", "-", input=layer["tasks"][0])
    assert summary in task["summary"] and pipeline in task["pipeline"], task
    assert "fill" not in task["summary"]
