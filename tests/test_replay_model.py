"""`rkre replay MODEL.rknn`, against librknnrt and against the models' ONNX graphs.

RKRE_FULL=1 compares every container-6 model of the corpus, and those in the folder RKRE_NETWORKS.
"""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from references import evaluate
from rknn_file import ModelFile
from support import (
    PUBLIC,
    RKRE,
    RUNTIME,
    SHARED,
    needs_runtime,
    needs_shared,
    rkre,
    rkre_error,
    rkre_json,
)

pytestmark = needs_shared

FULL = bool(os.environ.get("RKRE_FULL"))
FOLDERS = [SHARED, *map(Path, filter(None, [os.environ.get("RKRE_NETWORKS")]))]
FILES = {
    f"{path.parent.name.split('+')[0]}/{path.stem}": path
    for folder in FOLDERS
    for path in sorted(folder.rglob("*.rknn"))
}
FAMILIES = {b"RKNPU v2": "rk3588", b"RKNPU lite": "rk3568"}
CONV = PUBLIC / "allbilly+rk3588/rknn/b1_c32_h14_w14_oc128_wic32_k3x3_g1.rknn"
QUICK = [
    "nsbb/sub_after_first_relu",
    "sravansenthiln1/digit_recognize_28",
    "J094/best",
    "Qengineering/yolov5n",
]


def chip_of(path):
    """Of a container-6 model that librknnrt 1.6.0 runs; otherwise None."""
    data = path.read_bytes()
    return next((soc for mark, soc in FAMILIES.items() if data[8] == 6 and mark in data), None)


def outputs_in(folder):
    return [np.load(path) for path in sorted(folder.glob("output*.npy"))]


def replay(model, folder, *options):
    rkre("replay", model, "--tensors", folder, *options)
    return outputs_in(folder)


@pytest.mark.parametrize(
    "name", ["Try2ChangeX/track_backbone_T", "frodik13/object_tracking_vittrack_2023sep"]
)
def test_lint_lets_a_model_onto_a_device_node(name):
    """The first is of container 2, whose tasks name more interrupts than the runtime waits for."""
    rkre("run", "--no-compute", "--", RKRE, "replay", FILES[name], "--device", "auto")


@needs_runtime
@pytest.mark.parametrize("name", [n for n in FILES if chip_of(FILES[n])] if FULL else QUICK)
def test_outputs_are_the_runtimes_bit_for_bit(name, tmp_path):
    model = FILES[name]
    done = rkre("replay", model, "--tensors", tmp_path / "drawn", status=(0, 2))
    if done.returncode:
        assert FULL and "on the CPU, where rkre only copies" in done.stderr, done.stderr
        pytest.skip(done.stderr.split(": ")[2])
    inputs = []
    for path in sorted((tmp_path / "drawn").glob("input*.npy")):
        x = np.load(path)
        is_image = x.ndim == 4 and x.shape[1] in (1, 3, 4) and min(x.shape[2:]) > 20
        np.save(path, x * 256 if is_image and x.shape[1] > 1 else x * 4 - 2)
        inputs += ["--input", path]
    ours = replay(model, tmp_path / "ours", *inputs)
    files = ["--tensors", tmp_path / "theirs", "-o", tmp_path / "run.jsonl"]
    rkre("probe", "--runtime", RUNTIME, "--soc", chip_of(model), "--model", model, *inputs, *files)
    theirs = outputs_in(tmp_path / "theirs")
    assert [y.tobytes() for y in ours] == [y.tobytes() for y in theirs] != []
    assert [y.shape for y in ours] == [y.shape for y in theirs]


@pytest.fixture(scope="module")
def conv_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conv")
    return folder, replay(CONV, folder)[0]


def test_it_matches_the_graph_with_no_runtime(conv_run):
    folder, y = conv_run
    graph = onnx.load(CONV.with_suffix(".onnx")).graph
    [expected] = evaluate(graph, [np.load(folder / "input0.npy")], np.float16)
    np.testing.assert_allclose(y, expected, 2**-10, 2e-5)


@pytest.mark.parametrize("options", ["--driver rocket", "--cores 2", "--cores 3"])
def test_drivers_and_cores_agree(conv_run, tmp_path, options):
    np.testing.assert_array_equal(replay(CONV, tmp_path, *options.split())[0], conv_run[1])


def test_channels_last(conv_run, tmp_path):
    folder, y = conv_run
    path = tmp_path / "x.npy"
    np.save(path, np.load(folder / "input0.npy").transpose(0, 2, 3, 1).astype(float))
    np.testing.assert_array_equal(replay(CONV, tmp_path, "--input", path, "--nhwc")[0], y)
    assert "add --nhwc" in rkre_error("replay", CONV, "--input", path)


def test_a_layer_that_computes_on_the_cpu_is_refused_by_name(tmp_path):
    model = FILES["Loststray/lprnet"]
    on_cpu = {layer["op"] for layer in rkre_json("layers", model) if layer["device"] == "cpu"}
    message = rkre_error("replay", model, "--tensors", tmp_path / "out")
    assert message.split("it needs ")[1].split()[0].rstrip(",") in on_cpu
    assert not (tmp_path / "out").exists()


def test_bad_requests(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(5))
    wrong = ["--input", tmp_path / "x.npy"]
    assert "x.npy: 5 elements, where" in rkre_error("replay", CONV, *wrong)
    assert "has 1 input, not 2" in rkre_error("replay", CONV, *wrong, *wrong)
    assert "several cores" in rkre_error("replay", CONV, "--cores", 2, "--driver", "rocket")


def batched(path, folder):
    """The model for a batch of four, whose size the file holds as text."""
    file = ModelFile(path)
    field = file.field(64 + file.number("I", 64), 14)
    digit = field + file.number("I", field) + 4
    (folder / "batch.rknn").write_bytes(file.data[:digit] + b"4" + file.data[digit + 1 :])
    return ["probe", "--runtime", RUNTIME, "--model", folder / "batch.rknn", "--tensors", folder]


@needs_runtime
def test_probe_gives_the_runtime_a_batch_as_bytes(tmp_path):
    probe = batched(FILES["MrHarsh10/tspi_moblienetv3_demo"], tmp_path)
    rkre(*probe)
    x, (y,) = np.load(tmp_path / "input0.npy"), outputs_in(tmp_path)
    assert len(x) == len(y) == 4 and x.max() == 255
    np.save(tmp_path / "x.npy", x[3])
    (one,) = replay(tmp_path / "batch.rknn", tmp_path / "one", "--input", tmp_path / "x.npy")
    np.testing.assert_array_equal(y[3], one[0])
    np.save(tmp_path / "x.npy", x + 0.5)
    assert "whole numbers from 0 to 255" in rkre_error(*probe, "--input", tmp_path / "x.npy")


@needs_runtime
def test_probe_refuses_outputs_that_the_runtimes_threads_would_spoil(tmp_path):
    probe = batched(FILES["sravansenthiln1/digit_recognize_28"], tmp_path)
    assert "overwrite each other's items" in rkre_error(*probe)
    assert not outputs_in(tmp_path)
