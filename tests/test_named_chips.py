"""The chips that are listed and compared, but not run: the RV1103/6 and the RK3562."""

import re
import struct

import onnx
import pytest
from npu_tasks import write
from support import PUBLIC, ROOT, SHARED, needs_shared, rkre, rkre_json, rkre_lint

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


@needs_shared
def test_a_model_with_a_section_before_its_weights(tmp_path):
    """Toolkit 2.3.2 keeps weights of its own there, and their size in the header."""
    data = bytearray(RETINAFACE.read_bytes())
    _, records, _, words = struct.unpack_from("<4I", data, 64)
    data[128 + records + words : 128 + records + words] = bytes(640)
    struct.pack_into("<I", data, 88, 640)
    (tmp_path / "model.rknn").write_bytes(data)
    assert rkre_json("layers", tmp_path / "model.rknn") == rkre_json("layers", RETINAFACE)


def summary(folder, soc, enable, writes):
    lines = [f"{write(*pair):016x}" for pair in writes] + [f"0081{enable:08x}0008"]
    (folder / "task.hex").write_text("\n".join(lines))
    assert {f["rule"] for f in rkre_lint("--soc", soc, folder / "task.hex")} <= {"unjudged-soc"}
    return rkre("dump", "--brief", "--soc", soc, folder / "task.hex").stdout


@pytest.mark.parametrize("soc", ["rv1106", "rk3562"])
def test_a_pool_and_a_table_are_read(tmp_path, soc):
    sizes = {0x600C: 42, 0x6010: 17, 0x6014: 255, 0x6018: 20, 0x601C: 15, 0x6020: 255}
    pool = sizes | {0x6024: 0x11, 0x6034: 0x10202, 0x700C: 42, 0x7010: 17, 0x7014: 255}
    pool |= {0x7024: 0x2C0, 0x7028: 0x3180, 0x7030: 0x40}
    assert "max pooling 3x3, 18x43x256 to 16x21x256" in summary(tmp_path, soc, 0x60, pool.items())
    table = [(0x4100, 0x20000), *((0x4104, entry) for entry in range(513))]
    assert "LUT load" in summary(tmp_path, soc, 0x18, table)


def test_the_rk3562s_kernel_has_its_width_above_its_height():
    """As in the 13x1 layer of LPRNet."""
    (answer,) = rkre_json("reg", "--soc", "rk3562", "0x1024", "0x010d0044")
    values = {field["name"]: field["value"] for field in answer["fields"]}
    assert (values["WEIGHT_HEIGHT"], values["WEIGHT_WIDTH"]) == (13, 1)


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
