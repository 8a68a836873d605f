"""Other people's compiled networks, run by the real runtime on the software NPU.

Their outputs are judged by their ONNX graphs, and each layer by NumPy on its own inputs.
RKRE_FULL=1 takes all that there are for the RK3588 and the RK3566/8, and those in the folder
RKRE_NETWORKS.
"""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from layer_convolutions import judge
from layer_references import LEAST_HALF, reference, steps_off
from PIL import Image
from references import evaluate
from rknn_file import ModelFile
from support import RUNTIME, SHARED, needs_runtime, needs_shared, rkre, rkre_json, rkre_lint

pytestmark = [needs_shared, needs_runtime]

FULL = bool(os.environ.get("RKRE_FULL"))
NETWORKS = SHARED / "networks"
FILES = {path.stem: path for path in NETWORKS.glob("*/*.rknn")}
if os.environ.get("RKRE_NETWORKS"):
    FILES |= {path.stem: path for path in Path(os.environ["RKRE_NETWORKS"]).glob("*.rknn")}
BUS = NETWORKS / "rockchip-linux+rknpu2/bus.jpg"
QUICK = [
    "BCResNet-t2-npu-fixed",
    "det_2.5g_int8",
    "hey_mycroft_v0.1",
    "lprnet",
    "object_tracking_vittrack_2023sep",
    "timer_v0.1",
]
FAMILIES = re.compile(b"RKNPU (v2|lite)")
NAMES = sorted(n for n in FILES if FAMILIES.search(FILES[n].read_bytes())) if FULL else QUICK
# The compiler spreads the first operand of a broadcast AddRelu over the second. Their author found
# that wrong on a board too.
MISCOMPILED = {"sub_after_block0", "sub_after_block1", "sub_fix_after_block0"}


def probe(model, folder, inputs, *options):
    """The runtime's outputs, or None if it refuses the options."""
    folder.mkdir()
    given = [part for path in inputs for part in ("--input", path)]
    files = ["--tensors", folder, "-o", folder / "run.jsonl"]
    command = ["--runtime", RUNTIME, "--model", model, "--check", *given, *files, *options]
    done = rkre("probe", *command, status=(0, 2) if options else 0)
    if done.returncode:
        assert "rknn_set_core_mask" in done.stderr
        return None
    count = len(list(folder.glob("output*.npy")))
    return [np.load(folder / f"output{index}.npy") for index in range(count)]


def make_input(shape, deviations, rng):
    """Patches of colour with noise for an image of bytes, and otherwise values around 0."""
    if len(shape) != 4 or deviations.max(initial=0) < 2:
        return rng.normal(0, 2, shape).astype(np.float16)
    height, width = shape[2:]
    patches = rng.random((*shape[:2], height // 8 + 1, width // 8 + 1)).repeat(8, 2).repeat(8, 3)
    return np.floor(patches[:, :, :height, :width] * 200 + rng.random(shape) * 55)


def photograph(shape):
    """Without its black bars, where a network's values are smaller than the steps of int8."""
    picture = Image.open(BUS).convert("L" if shape[1] == 1 else "RGB")
    picture = picture.resize(shape[:1:-1], box=(88, 0, 552, 640))
    return np.atleast_3d(picture).transpose(2, 0, 1)[None]


class Run:
    def __init__(self, name, folder):
        self.name, self.model, self.folder = name, FILES[name], folder
        self.capture = folder / "one/run.jsonl"
        self.file = ModelFile(self.model)
        self.scaling = self.file.normalization()
        rng = np.random.default_rng(1)
        layers = rkre_json("layers", self.model)
        shapes = [layer["outputs"][0] for layer in layers if layer["op"] == "InputOperator"]
        tensors = [t for layer in layers for t in layer["output_tensors"] if t["dtype"] == "int8"]
        self.steps = {t["name"]: (t["scale"], t["zero_point"]) for t in tensors if "scale" in t}
        self.inputs = [folder / f"{index}.npy" for index in range(len(shapes))]
        # An int8 model suits only inputs like those of its calibration.
        calibrated = self.steps and self.model.with_suffix(".onnx").exists()
        for path, shape, (_, deviations) in zip(self.inputs, shapes, self.scaling, strict=True):
            is_picture = calibrated and len(shape) == 4 and shape[1] in (1, 3)
            x = photograph(shape) if is_picture else make_input(shape, deviations, rng)
            np.save(path, x.astype(np.float32))
        self.outputs = probe(self.model, folder / "one", self.inputs)


@pytest.fixture(name="run", scope="module", params=NAMES)
def run_fixture(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    yield Run(request.param, folder)
    shutil.rmtree(folder)  # a YOLO's tensors take hundreds of megabytes


def test_it_replays_bit_for_bit(run):
    verdicts = rkre_json("replay", run.capture)
    assert {verdict["verdict"] for verdict in verdicts if "verdict" in verdict} == {"same"}


def test_lint_is_quiet(run):
    for path in (run.model, run.capture):
        findings = rkre_lint(path)
        assert [f for f in findings if f["severity"] == "error"] == []
        print(f"warnings: {Counter(f['rule'] for f in findings)}")
        assert len({(f["rule"], f["field"]) for f in findings}) <= 2, findings[:5]


@pytest.mark.parametrize("mask", [3, 7] if FULL else [7])
def test_more_cores_give_the_same_outputs(run, mask):
    if run.file.family == "RKNPU lite":
        pytest.skip("the RK3566/8 has one core")
    outputs = probe(run.model, run.folder / str(mask), run.inputs, "--core-mask", mask)
    if outputs is None:
        pytest.skip("the runtime gives this model one core")
    for ours, expected in zip(outputs, run.outputs, strict=True):
        np.testing.assert_array_equal(ours, expected)
    assert [
        f for f in rkre_lint(run.folder / f"{mask}/run.jsonl") if f["severity"] == "error"
    ] == []


def cosine(a, b):
    return a.ravel() @ b.ravel() / np.linalg.norm(a) / np.linalg.norm(b)


def test_it_matches_its_graph(run):
    """The graph's tensors are rounded to int8 where the model's are."""
    if not run.model.with_suffix(".onnx").exists():
        pytest.skip("it has no ONNX graph")
    graph = onnx.load(run.model.with_suffix(".onnx")).graph
    inputs = []
    for path, info, (means, deviations) in zip(run.inputs, graph.input, run.scaling, strict=False):
        x = np.load(path)
        if x.ndim == 4 and len(means) >= x.shape[1]:
            x = (x - means[: x.shape[1], None, None]) / deviations[: x.shape[1], None, None]
        inputs.append(x.reshape([size.dim_value or 1 for size in info.type.tensor_type.shape.dim]))
    least = 0.99 if run.steps else 0.999
    for ours, expected in zip(run.outputs, evaluate(graph, inputs, steps=run.steps), strict=True):
        ours = ours.astype(float).reshape(expected.shape)
        print(f"largest {np.abs(expected).max():.2g}, cosine {cosine(ours + 1e-30, expected):.6f}")
        # Some parts of networks end below fp16's normal numbers, where a cosine tells little.
        matches = np.abs(ours - expected).max() <= 2 * LEAST_HALF or cosine(ours, expected) >= least
        assert matches == (run.name not in MISCOMPILED)


def errors(layer, file, inputs, outputs):
    """In steps, for each output; none for a layer that has no reference."""
    tensors = layer["output_tensors"]
    if layer["op"].startswith("Conv"):
        pair = judge(layer, file, inputs, outputs[0])
        return [steps_off(layer, tensors[0], *pair)] if pair else []
    expected = reference(layer, file, inputs, outputs) or []
    if layer["op"] == "exSDPAttention":
        # Its scores and shares are rounded to the layer's type on the way.
        step = 0.01 if tensors[0]["dtype"] == "int8" else 0.0001
        return [(1 - cosine(outputs[0], expected[0])) / step]
    return [
        steps_off(layer, tensor, ours, right.reshape(ours.shape))
        for tensor, ours, right in zip(tensors, outputs, expected, strict=False)
    ]


def test_each_layer_matches_numpy(run):
    folder = run.folder / "layers"
    layers = rkre_json("layers", "--model", run.model, "--tensors", folder, run.capture)
    files = {entry["name"]: entry["file"] for layer in layers for entry in layer["files"]}
    wrong, judged, left = [], Counter(), Counter()
    for layer in layers:
        if layer["device"] != "npu" or layer["op"].endswith("Operator"):
            continue
        names = [t["name"] for t in layer["input_tensors"] if not t["constant"]]
        names = [name for name in names if not name.endswith("_exSecondary")]
        sides = names, [tensor["name"] for tensor in layer["output_tensors"]]
        if not all(name in files for side in sides for name in side):
            left["of an input"] += 1
            continue
        inputs, outputs = ([np.load(files[n]).astype(float) for n in side] for side in sides)
        steps = errors(layer, run.file, inputs, outputs)
        (judged if steps else left)[layer["op"]] += 1
        wrong += [(layer["index"], layer["op"], round(n, 2)) for n in steps if not n <= 1.001]
    print(f"judged: {dict(judged)}; left: {dict(left)}")
    assert not wrong


def test_a_miscompiled_network_gives_what_its_board_gave(tmp_path):
    """nsbb/rknn-wakeword reports these logits for every input, where the graph gives others."""
    (logits,) = probe(FILES["BCResNet-t2-Focal-ep110"], tmp_path / "run", [])
    assert logits.ravel().round(3).tolist() == pytest.approx([0.334, -0.334])


@pytest.mark.parametrize("name", ["mobilenetv2_3588", "mobilenetv2_3568"])
def test_mobilenet_gives_what_its_board_gave(tmp_path, name):
    """dog-qiuqiu/simple-rknn2 prints this class and score for its picture, read as BGR."""
    picture = Image.open(FILES[name].with_name("dog_224x224.jpg"))
    np.save(tmp_path / "dog.npy", np.asarray(picture).transpose(2, 0, 1)[None, ::-1])
    (scores,) = probe(FILES[name], tmp_path / "run", [tmp_path / "dog.npy"])
    assert (scores.argmax(), f"{scores.max():.6f}") == (155, "0.991211")


def test_yolo_finds_the_bus_and_its_people(tmp_path):
    """Each output has three anchors for each cell: a box, its confidence, and COCO's 80 classes."""
    picture = Image.open(BUS)
    np.save(tmp_path / "bus.npy", np.asarray(picture).transpose(2, 0, 1)[None])
    centres = {}
    for output in probe(FILES["yolov5n"], tmp_path / "run", [tmp_path / "bus.npy"]):
        cells = output.reshape(3, 85, *output.shape[2:])
        for anchor, kind, y, x in np.argwhere(cells[:, 4:5] * cells[:, 5:] > 0.4):
            centre = (cells[anchor, :2, y, x] * 2 - 0.5 + (x, y)) * picture.width / cells.shape[3]
            centres.setdefault(kind, []).append(centre)
    person, bus = 0, 5
    assert set(centres) == {person, bus}
    assert np.abs(np.array(centres[bus]) - (330, 300)).max() < 30
    assert {round(x / 125) for x, _ in centres[person]} == {1, 2, 4}
