"""The chips that are listed and compared, but not run: the RV1103/6 and the RK3562."""

import re

import onnx
import pytest
from support import PUBLIC, ROOT, SHARED, needs_shared, rkre, rkre_json

RETINAFACE = SHARED / "networks/LuckfoxTECH+luckfox_pico_rknn_example/retinaface.rknn"
RK3562 = PUBLIC / "rockchip-linux+rknpu2/multiple_input_demo_RK3562.rknn"
CONVOLUTION = ROOT / "tests/samples/dumps/rv1106-conv.hex"
TASK = re.compile(r"(depthwise )?convolution (\d+)x(\d+), \d+x(\d+)x(\d+) to (\d+)x(\d+)x(\d+)")


def listed(model):
    """By the name of each layer: depthwise, the kernel, both widths, the ratio of input to output
    channels, and the output's rows times channels, since tasks split either."""
    layers = {}
    for part in rkre("dump", "--brief", "--cores", 1, model).stdout.split("\nlayer ")[1:]:
        tasks = [[bool(kind), *map(int, sizes)] for kind, *sizes in TASK.findall(part)]
        if tasks:
            (shape,) = {(*task[:4], task[6], task[4] / task[7]) for task in tasks}
            layers[part.split()[2].rstrip(":")] = (*shape, sum(t[5] * t[7] for t in tasks))
    return layers


def convolutions(path):
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    shapes = {
        info.name: [size.dim_value for size in info.type.tensor_type.shape.dim]
        for info in [*graph.input, *graph.value_info, *graph.output]
    }
    kernels = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    for node in (node for node in graph.node if node.op_type == "Conv"):
        (_, c, _, w), (_, n, oh, ow) = shapes[node.input[0]], shapes[node.output[0]]
        _, per_kernel, kh, kw = kernels[node.input[1]]
        yield node.name, (per_kernel < c, kh, kw, w, ow, c / n, oh * n)


@needs_shared
def test_retinaface_has_the_convolutions_of_its_graph():
    expected = dict(convolutions(RETINAFACE.with_suffix(".onnx")))
    assert len(expected) == 56
    assert listed(RETINAFACE) == expected


@needs_shared
def test_an_rk3562_model_has_the_convolutions_of_its_graph():
    expected = dict(convolutions(RK3562.with_name("test.onnx")))
    assert {shape[:6] for shape in listed(RK3562).values()} == {s[:6] for s in expected.values()}


@needs_shared
@pytest.mark.parametrize(("model", "title"), [(RETINAFACE, "RV1103/6"), (RK3562, "RK3562")])
def test_bare_words_tell_the_chip_and_are_not_run(tmp_path, model, title):
    words = rkre_json("dump", "--task", 0, model)[0]["words"]
    (tmp_path / "words.hex").write_text(words.replace(" ", "\n"))
    listing = rkre("dump", tmp_path / "words.hex").stdout
    assert title in listing.splitlines()[0] and "not this block's" not in listing
    refusal = rkre("replay", model, status=(1, 2))
    assert re.search("not run|not modelled", refusal.stdout + refusal.stderr)


def test_lint_names_the_chip_and_judges_only_words():
    (finding,) = rkre_json("lint", CONVOLUTION)
    assert finding["rule"] == "unjudged-soc" and "RV1103/6" in finding["message"]
    assert "wrong-soc" in rkre("lint", "--soc", "rk3588", CONVOLUTION, status=1).stdout


def test_diff_names_the_field(tmp_path):
    changed = CONVOLUTION.read_text().replace("0201000000091014", "0201000000111014")
    (tmp_path / "other.hex").write_text(changed)
    assert "CONV_Y_STRIDE" in rkre("diff", CONVOLUTION, tmp_path / "other.hex", status=1).stdout


@pytest.mark.parametrize("soc", ["rv1103", "rk3562"])
def test_every_name_is_marked_inferred(soc):
    for register in rkre_json("reg", "--soc", soc):
        assert all(entry["inferred"] for entry in [register, *register["fields"]])
