"""Other people's compiled networks, run by the real runtime on the software NPU.

Their outputs are judged by their ONNX graphs, and each layer without weights by NumPy on its own
inputs. RKRE_FULL=1 takes all that there are for the RK3588, and those in the folder RKRE_NETWORKS.
"""

import os
import re
import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from references import OPERATORS, evaluate
from support import RUNTIME, SHARED, needs_runtime, needs_shared, rkre, rkre_json, rkre_lint

pytestmark = [needs_shared, needs_runtime]

FULL = bool(os.environ.get("RKRE_FULL"))
NETWORKS = SHARED / "networks"
FILES = {path.stem: path for path in NETWORKS.glob("*/*.rknn")}
if os.environ.get("RKRE_NETWORKS"):
    FILES |= {path.stem: path for path in Path(os.environ["RKRE_NETWORKS"]).glob("*.rknn")}
QUICK = [
    "BCResNet-t2-npu-fixed",
    "det_2.5g_int8",
    "hey_mycroft_v0.1",
    "object_tracking_vittrack_2023sep",
    "timer_v0.1",
]
NAMES = (
    sorted(n for n, path in FILES.items() if b"RKNPU v2" in path.read_bytes()) if FULL else QUICK
)
# The compiler spreads the first operand of a broadcast AddRelu over the second. Their author found
# that wrong on a board too.
MISCOMPILED = {"sub_after_block0", "sub_after_block1", "sub_fix_after_block0"}
# What a table may be off by, relative to its greatest result. That of tanh ends at 3, at 0.995.
TABLES = dict.fromkeys(["Sigmoid", "Elu", "exHardSwish", "exSwish", "exSoftmax13"], 2.0**-9)
TABLES |= {"Tanh": 0.005, "exNorm": 2.0**-9}
LEAST_HALF = 2.0**-24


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


def normalization(model):
    """Each input's means and deviations, read anew from the file's FlatBuffer."""
    data = model.read_bytes()

    def number(code, place):
        return struct.unpack_from("<" + code, data, place)[0]

    def vector(table, field):
        layout = table - number("i", table)
        offset = number("H", layout + 4 + 2 * field) if 4 + 2 * field < number("H", layout) else 0
        start = offset and table + offset + number("I", table + offset)
        return range(start + 4, start + 4 + 4 * number("I", start), 4) if offset else []

    def tables(table, field):
        return [place + number("I", place) for place in vector(table, field)]

    body = 24 if data[8] == 1 else 64
    graph = tables(body + number("I", body), 2)[0]
    return [
        [np.array([number("f", place) for place in vector(table, field)]) for field in (0, 1)]
        for table in tables(graph, 4)
    ]


def make_input(shape, deviations, rng):
    """Patches of colour with noise for an image of bytes, and otherwise values around 0."""
    if len(shape) != 4 or deviations.max(initial=0) < 2:
        return rng.normal(0, 2, shape).astype(np.float16)
    height, width = shape[2:]
    patches = rng.random((*shape[:2], height // 8 + 1, width // 8 + 1)).repeat(8, 2).repeat(8, 3)
    return np.floor(patches[:, :, :height, :width] * 200 + rng.random(shape) * 55)


class Run:
    def __init__(self, name, folder):
        self.name, self.model, self.folder = name, FILES[name], folder
        self.capture = folder / "one/run.jsonl"
        self.scaling = normalization(self.model)
        rng = np.random.default_rng(1)
        shapes = [
            layer["outputs"][0]
            for layer in rkre_json("layers", self.model)
            if layer["op"] == "InputOperator"
        ]
        self.inputs = [folder / f"{index}.npy" for index in range(len(shapes))]
        for path, shape, (_, deviations) in zip(self.inputs, shapes, self.scaling, strict=True):
            np.save(path, make_input(shape, deviations, rng).astype(np.float32))
        self.outputs = probe(self.model, folder / "one", self.inputs)


@pytest.fixture(name="run", scope="module", params=NAMES)
def run_fixture(request, tmp_path_factory):
    return Run(request.param, tmp_path_factory.mktemp("network"))


def test_it_replays_bit_for_bit(run):
    verdicts = rkre_json("replay", run.capture)
    assert {verdict["verdict"] for verdict in verdicts if "verdict" in verdict} == {"same"}


def test_lint_is_quiet(run):
    for path in (run.model, run.capture):
        findings = rkre_lint(path)
        assert [f for f in findings if f["severity"] == "error"] == []
        assert len({(f["rule"], f["field"]) for f in findings}) <= 2, findings[:5]


@pytest.mark.parametrize("mask", [3, 7] if FULL else [7])
def test_more_cores_give_the_same_outputs(run, mask):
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
    if not run.model.with_suffix(".onnx").exists():
        pytest.skip("it has no ONNX graph")
    graph = onnx.load(run.model.with_suffix(".onnx")).graph
    inputs = []
    for path, info, (means, deviations) in zip(run.inputs, graph.input, run.scaling, strict=False):
        x = np.load(path)
        if x.ndim == 4 and len(means) == x.shape[1]:
            x = (x - means[:, None, None]) / deviations[:, None, None]
        inputs.append(x.reshape([size.dim_value or 1 for size in info.type.tensor_type.shape.dim]))
    for ours, expected in zip(run.outputs, evaluate(graph, inputs), strict=True):
        ours = ours.astype(float).reshape(expected.shape)
        print(f"largest {np.abs(expected).max():.2g}, cosine {cosine(ours + 1e-30, expected):.6f}")
        # Some parts of networks end below fp16's normal numbers, where a cosine tells little.
        matches = np.abs(ours - expected).max() <= 2 * LEAST_HALF or cosine(ours, expected) >= 0.999
        assert matches == (run.name not in MISCOMPILED)


def reference(layer, inputs, outputs):
    """What a layer without weights must give, or None for another."""
    op, attributes, shape = layer["op"], layer["attributes"], outputs[0].shape
    if op == "AddRelu" and inputs[0].shape != inputs[1].shape:
        return None  # see MISCOMPILED
    if op == "Split":
        axis = attributes["axis"]
        return np.split(inputs[0], np.cumsum([y.shape[axis] for y in outputs[:-1]]), axis)
    if op in ("Reshape", "Expand"):
        return [OPERATORS[op](inputs[0], shape)]
    if op == "Resize":
        return [OPERATORS[op](inputs[0], shape=shape, **attributes)]
    if op == "ConvTranspose":
        # Toolkits 1.2 and 1.3 turn a nearest Resize into this. Others have weights of their own.
        resizes = attributes["group"] > 1 and attributes["kernel_shape"] == [4, 4]
        return [inputs[0].repeat(2, 2).repeat(2, 3)] if resizes else None
    if op == "Slice":
        # The bounds are constants, so the window that fits best is taken.
        views = sliding_window_view(inputs[0], shape).reshape(-1, *shape)
        return [min(views, key=lambda view: np.abs(view - outputs[0]).max())]
    if op == "Pad":
        return [
            np.pad(inputs[0], [(0, n - m) for n, m in zip(shape, inputs[0].shape, strict=True)])
        ]
    if op == "exNorm" and attributes["mode"] == "l2":
        return [inputs[0] / np.linalg.norm(inputs[0], axis=1, keepdims=True)]
    has_constant = any(tensor["constant"] for tensor in layer["input_tensors"])
    if op not in OPERATORS or (has_constant and op not in ("Concat", "exSoftmax13")):
        return None
    return [OPERATORS[op](*inputs, **attributes)]


def steps_off(layer, tensor, ours, expected):
    """The greatest error, in steps of the output's type or of its table."""
    if tensor["dtype"] == "int8":
        scale, zero = tensor["scale"], tensor["zero_point"]
        expected = expected.clip((-128 - zero) * scale, (127 - zero) * scale)
        return np.abs(ours - expected).max() / scale
    step = np.maximum(np.abs(expected) * 2.0**-10, LEAST_HALF)
    step = step + max(np.abs(expected).max(), 1) * TABLES.get(layer["op"], 0)
    return (np.abs(ours - expected) / step).max()


def test_layers_without_weights_match_numpy(run):
    folder = run.folder / "layers"
    layers = rkre_json("layers", "--model", run.model, "--tensors", folder, run.capture)
    files = {entry["name"]: entry["file"] for layer in layers for entry in layer["files"]}
    wrong, judged, unseen = [], 0, []
    for layer in layers:
        if layer["device"] != "npu" or re.match("Conv(?!Transpose)", layer["op"]):
            continue
        tensors = layer["output_tensors"]
        names = [t["name"] for t in layer["input_tensors"] if not t["constant"]]
        names = [name for name in names if not name.endswith("_exSecondary")]
        if not tensors or not all(name in files for name in names + [t["name"] for t in tensors]):
            unseen.append(layer["op"])
            continue
        inputs = [np.load(files[name]).astype(float) for name in names]
        outputs = [np.load(files[tensor["name"]]) for tensor in tensors]
        expected = reference(layer, inputs, outputs)
        judged += expected is not None
        for tensor, ours, right in zip(tensors, outputs, expected or [], strict=False):
            if layer["op"] == "exSDPAttention":
                # Its scores and shares are rounded to the layer's type on the way.
                assert cosine(ours, right) >= (0.99 if tensor["dtype"] == "int8" else 0.9999)
                continue
            steps = steps_off(layer, tensor, ours, right.reshape(ours.shape))
            if not steps <= 1.001:
                wrong.append((layer["index"], layer["op"], tensor["dtype"], round(steps, 2)))
    print(f"judged {judged} layers; without tensors: {unseen}")
    assert not wrong


def test_a_miscompiled_network_gives_what_its_board_gave(tmp_path):
    """nsbb/rknn-wakeword reports these logits for every input, where the graph gives others."""
    (logits,) = probe(FILES["BCResNet-t2-Focal-ep110"], tmp_path / "run", [])
    assert logits.ravel().round(3).tolist() == pytest.approx([0.334, -0.334])
