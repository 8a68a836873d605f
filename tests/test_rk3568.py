"""The RK3566/8 on the software NPU: tasks against NumPy, hazards, and names."""

import numpy as np
import pytest
import rk3568_tasks as tasks
from npu_bare import Npu
from npu_tasks import FEATURES, OUTPUT, REGCMD, link, run, write
from numpy.lib.stride_tricks import sliding_window_view
from rk3568_tasks import HAZARDS, int8, values
from support import ROOT, SHARED, needs_shared, rkre, rkre_json, rkre_lint, write_lines

DUMPS = ROOT / "tests/samples/dumps"
TYPES = pytest.mark.parametrize("dtype", [np.int8, np.float16])


@pytest.fixture(name="npu", scope="module")
def npu_fixture():
    with Npu("rk3568") as npu:
        yield npu


def result(npu, task):
    outcome = run(npu, tasks.load(npu, task))
    assert (outcome.end, outcome.reason, outcome.assumed) == ("done", "", set())
    return tasks.output(npu, task)


def windows(x, shape, stride=1, pad=0, value=0):
    padded = np.pad(x.astype(float), [(0, 0), (pad, pad), (pad, pad)], constant_values=value)
    return sliding_window_view(padded, shape, (1, 2))[:, ::stride, ::stride]


def convolve(x, w, *window):
    sums = "cyxij,cij->cyx" if w.ndim == 3 else "cyxij,ncij->nyx"
    return np.einsum(sums, windows(x, w.shape[-2:], *window), w.astype(float))


def stored(y, dtype):
    return np.rint(y).clip(-128, 127) if dtype == np.int8 else y


@TYPES
@pytest.mark.parametrize(
    ("source", "kernels", "stride", "pad"),
    [
        ((8, 7, 7), (16, 8, 3, 3), 1, 1),
        ((40, 9, 6), (32, 40, 2, 3), 2, 0),
        ((64, 1, 1), (48, 64, 1, 1), 1, 0),
        ((64, 9, 5), (64, 5, 3), 2, 2),
    ],
)
def test_convolutions(npu, dtype, source, kernels, stride, pad):
    x, w, edge = values(dtype, *source), values(dtype, *kernels), -2 * (dtype == np.int8)
    y = result(npu, tasks.convolution(x, w, stride, pad, edge))
    np.testing.assert_array_equal(y, stored(convolve(x, w, stride, pad, edge), dtype))


def test_operands_per_channel_and_a_residual(npu):
    x, w, other = int8(16, 7, 7), int8(32, 16, 1, 1), int8(32, 7, 7)
    bias, zero_points, factors = int8(32) * 9, int8(32), np.arange(32) - 8
    task = tasks.with_operands(tasks.convolution(x, w), bias, zero_points, factors)
    sums = convolve(x, w + zero_points[:, None, None, None]) + bias[:, None, None]
    expected = np.rint(sums * factors[:, None, None] / 16) + other
    y = result(npu, tasks.with_tensor(task, other))
    np.testing.assert_array_equal(y, stored(expected, np.int8))


def test_a_leaky_relu_shifts_its_positive_values_too(npu):
    """As the vendor's does before an addition: 1 >> 2 above zero, and 3 >> 4 below."""
    x, w = int8(16, 4, 4), int8(16, 16, 1, 1)
    task = tasks.convolution(x, w).raw({0x4060: 0x62, 0x4068: 0x30200, 0x4010: 4 << 10})
    sums = convolve(x, w)
    np.testing.assert_array_equal(
        result(npu, task), np.rint(sums * np.where(sums < 0, 3 / 16, 1 / 4))
    )


def test_an_image_goes_through_the_converter(npu):
    image, w = np.abs(int8(3, 5, 6)).view(np.uint8) + 126, int8(16, 8, 3, 3)
    task = tasks.convolution(np.zeros((8, 5, 6), np.int8), w, 1, 1)
    task.operands[FEATURES] = np.pad(image.transpose(1, 2, 0).reshape(5, 18), [(0, 0), (0, 6)])
    task.raw({0x100C: 0xA000, 0x1024: 0x20008, 0x107C: 3, 0x104C: 0xE38E1})
    task.raw({0x1050 + 4 * channel: 0x4000FF80 for channel in range(3)})
    np.testing.assert_array_equal(result(npu, task), convolve(image - 128.0, w[:, :3], 1, 1))


def test_the_writer_takes_each_pixel_for_a_group(npu):
    x, w = int8(16, 4, 1), int8(16, 16, 1, 1)
    task = tasks.convolution(x, w).raw({0x4034: 0, 0x403C: 15 << 16 | 63, 0x4024: 8, 0x40C0: 16})
    task.shape = (64, 1, 1)
    np.testing.assert_array_equal(result(npu, task).reshape(4, 16).T, convolve(x, w)[:, :, 0])


@TYPES
@pytest.mark.parametrize("multiply", [False, True])
def test_elementwise(npu, dtype, multiply):
    x, y = values(dtype, 24, 3, 5), values(dtype, 24, 3, 5)
    task = tasks.with_tensor(tasks.copy(x), y, multiply)
    np.testing.assert_array_equal(result(npu, task), x * y if multiply else x + y)


def test_two_readers_narrow_fp16_to_int8(npu):
    x = values(np.float16, 16, 3, 5) * np.float16(1.3)
    task = tasks.copy(x).raw({0x4010: 0x08000002, 0x5044: 0x54041, 0x5034: 0x40000004})
    task.raw({0x5038: FEATURES, 0x503C: 120, 0x5040: 128}).out = np.dtype(np.int8)
    np.testing.assert_array_equal(result(npu, task), np.rint(x))


def test_unpooling(npu):
    x = int8(8, 4, 6)
    np.testing.assert_array_equal(result(npu, tasks.doubling(x)), x.repeat(2, 1).repeat(2, 2))


def test_a_lut_feeds_the_ppu_which_cuts_another_cube(npu):
    """As the vendor's sigmoid: the table gives Q15, and the PPU's reciprocals scale that."""
    x = values(np.float16, 8, 4, 6)
    task = tasks.copy(x).raw({0x400C: 0x103, 0x4060: 0x42, 0x4068: 0x6C000000, 0x4070: 0x302})
    task.raw({0x4108: 0x68, 0x410C: 0x50500, 0x4110: -16384, 0x411C: 16384})
    for table, first in enumerate([-4, 0]):
        entries = np.rint(32768 / (1 + np.exp(-np.linspace(first, first + 4, 513)))).astype(int)
        task.extra += [write(0x4100, 2 + table << 16), *(write(0x4104, int(e)) for e in entries)]
    tasks.set_ppu(task, (4, 4, 12), (4, 4, 12), 1, 1, 0).enable = 0x38
    task.raw({0x6024: 0, 0x6038: 0x5DA8, 0x603C: 0x5DA8, 0x6084: 6})
    np.testing.assert_allclose(result(npu, task), 1 / (1 + np.exp(-x.astype(float))), 2e-3)


def test_pooling(npu):
    x, half = int8(16, 9, 7) * 20, values(np.float16, 8, 9, 7)
    for cube in (x, half):
        expected = windows(cube, (3, 3), 2, 1, -np.inf).max((3, 4))
        np.testing.assert_array_equal(result(npu, tasks.pooling(cube, 3, 2, 1)), expected)
    expected = windows(x, (3, 3), 2, 1, -11).mean((3, 4))
    np.testing.assert_array_equal(result(npu, tasks.pooling(x, 3, 2, 1, -11)), np.rint(expected))


def findings(npu, task, folder):
    (folder / "task.hex").write_text("".join(f"{word:016x}\n" for word in link(npu, [task])[0]))
    return {f["rule"]: f["severity"] for f in rkre_lint("--soc", "rk3568", folder / "task.hex")}


@pytest.mark.parametrize("rule", HAZARDS)
def test_the_model_does_what_a_board_did(npu, rule):
    effect, bad, good = HAZARDS[rule]
    outcome = run(npu, tasks.load(npu, bad()))
    assert outcome.end == ("hang" if effect == "hang" else "done")
    assert bool(outcome.reason) == bool(effect)
    result(npu, good())


@pytest.mark.parametrize("change", [{0x5024: 15}, {0x504C: 0}])
def test_short_operands_spoil_only_the_later_channels(npu, change):
    ones = np.ones(32, int)
    task = tasks.residual(tasks.with_operands(tasks.plain(7), ones, ones, 16 * ones))
    right = result(npu, task).copy()
    run(npu, tasks.load(npu, task.raw(change)))
    same = (tasks.output(npu, task) == right).all((1, 2))
    assert same.tolist() == [True] * 16 + [False] * 16


@pytest.mark.parametrize("rule", HAZARDS)
def test_lint_finds_each_hazard(npu, rule, tmp_path):
    effect, bad, good = HAZARDS[rule]
    assert findings(npu, bad(), tmp_path)[rule] == ("error" if effect else "warning")
    assert findings(npu, good(), tmp_path) == {}


@pytest.mark.parametrize(
    ("address", "rules"), [(REGCMD + 2048, set()), (REGCMD + 4096, {"pool-buffer"})]
)
def test_a_pool_in_another_buffer(npu, tmp_path, address, rules):
    chain = [tasks.plain(), tasks.pool()]
    streams = link(npu, chain)
    streams[0][-4] = write(0x10, address)
    places = [REGCMD, REGCMD + 4096, OUTPUT, *chain[0].operands]
    lines = [{"rkre": 1, "soc": "rk3568", "unknown": ["syncs", "submits"]}]
    lines += [
        {"event": "buffer", "id": i, "address": at, "size": 4096} for i, at in enumerate(places, 1)
    ]
    lines.append({"event": "submit", "id": 0, "task_number": 2, "tasks": 2})
    for index, (words, at) in enumerate(zip(streams, [REGCMD, address], strict=True)):
        text = " ".join(f"{word:016x}" for word in words)
        place = {"amount": len(words) - 4, "address": at}
        lines.append({"event": "task", "index": index, **place, "words": text})
    capture = write_lines(tmp_path / "job.jsonl", [*lines, {"event": "end"}])
    assert {f["rule"] for f in rkre_lint(capture)} == rules


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        (
            "rk3568-feature-mode",
            "BURST_LEN=2 CONV_MODE=0 OUTPUT_MODE=4 CNA_DCOMP_AMOUNT0 CNA_DCOMP_AMOUNT4 "
            "CNA_CONV_CON4 FETCH_PIXEL_LEN=28 PAD_VALUE=0xff80",
        ),
        ("rk3568-rdma", "DPU_RDMA_RDMA_S_POINTER BS_BASE_ADDR=0xec800 BS_LENGTH=63"),
        ("rk3576-task-con", "TASK_LAST_LAYER_CLEAR=1 TASK_NUMBER=1"),
    ],
)
def test_reported_words_have_their_names(name, parts):
    listing = rkre("dump", "--soc", name[:6], DUMPS / f"{name}.hex").stdout
    assert set(parts.split()) <= set(listing.split())


@needs_shared
def test_the_words_of_public_networks_have_names():
    registers = rkre_json("reg", "--soc", "rk3568")
    named = {int(r["register"], 16) for r in registers if "UNKNOWN" not in r["name"]}
    models = [m for m in SHARED.glob("networks/*/*.rknn") if b"RKNPU lite" in m.read_bytes()]
    assert models
    for model in models:
        words = " ".join(task["words"] for task in rkre_json("dump", model)).split()
        offsets = [int(word[12:], 16) for word in words if word[12] != "0"]
        assert sum(offset not in named for offset in offsets) < len(words) / 100, model


def test_the_rk3576s_last_group_needs_its_size(tmp_path):
    (finding,) = rkre_lint(DUMPS / "rk3576-size-e-last.s")
    assert (finding["rule"], finding["severity"]) == ("size-e-last", "error")
    mended = (DUMPS / "rk3576-size-e-last.s").read_text().replace("E_LAST=0", "E_LAST=1")
    (tmp_path / "mended.s").write_text(mended)
    assert rkre_lint(tmp_path / "mended.s") == []
