"""The modes that the vendor's compiler uses in networks, each in a task of its own, against NumPy.

The registers follow compiled layers, at other sizes. test_networks.py runs those layers themselves.
"""

import re
import struct

import numpy as np
import pytest
from npu_bare import UNWRITTEN, from_cube, npu_fixture, to_cube, to_weights  # noqa: F401
from npu_tasks import (
    FEATURES,
    OUTPUT,
    WEIGHTS,
    convolution,
    elementwise,
    half_bits,
    pooling,
    result,
    run,
    single_bits,
    stored,
)
from references import conv
from support import PUBLIC, RUNTIME, SHARED, needs_runtime, needs_shared, rkre, rkre_error

RNG = np.random.default_rng(13)


def small(*shape):
    return RNG.integers(-9, 10, shape).astype(float)


def groups_of(task, atoms):
    return task.set(SIZE_E_0=atoms, SIZE_E_1=atoms, SIZE_E_2=atoms)


def notch(task, atoms):
    return task.set(NOTCH_ADDR_0=atoms, NOTCH_ADDR_1=atoms)


def written(npu, task, dtype, count):
    """The output as it lies in memory, with nothing written after it."""
    outcome = run(npu, task)
    assert (outcome.end, outcome.reason, outcome.assumed) == ("done", "", set())
    size = count * np.dtype(dtype).itemsize
    assert (npu.buffers[OUTPUT][size:] == UNWRITTEN).all()
    return npu.buffers[OUTPUT][:size].view(dtype)


def combined(npu, x, dtype, out):
    """Both readers fetch x, for an output of half the size."""
    task, pixels = elementwise(npu, x, dtype, out), x[0].size
    task.set(DPU__COMB_USE=1, DPU_RDMA__COMB_USE=3, ERDMA_DISABLE=0, ERDMA_DATA_MODE=1)
    task.set(ERDMA_DATA_SIZE=3 if dtype == "fp32" else 2, EW_BASE_ADDR=FEATURES + 16 * pixels)
    return task.set(SURF_NOTCH_ADDR=pixels, EW_SURF_NOTCH=pixels, EW_SURF_STRIDE=2 * pixels)


def test_combined_input_narrows_fp32(npu):
    x = RNG.normal(0, 9, (24, 7, 19)).astype(np.float32)
    assert (result(npu, combined(npu, x, "fp32", "fp16")) == x.astype(np.float16)).all()


def test_fp16_is_quantized(npu):
    x = RNG.normal(0, 9, (32, 5, 3)).astype(np.float16)
    task = combined(npu, x, "fp16", "int8").raw({0x4040: 0x42, 0x4060: 0x20050})
    task.set(BS_MUL_OPERAND=half_bits(8), BN_ALU_OPERAND=single_bits(7))
    assert (result(npu, task) == np.rint(x.astype(float) * 8 + 7).clip(-128, 127)).all()


def test_int8_is_dequantized(npu):
    """The converter gives 14 bits of fraction, and its offset keeps the result away from 0."""
    x, zero_point = np.arange(-128, 128).reshape(16, 4, 4), 7
    task = groups_of(elementwise(npu, x, "int8", "fp16"), 2).raw({0x4060: 0x20050})
    task.set(BN_ALU_OPERAND=-zero_point, OUT_CVT_SCALE=24379, OUT_CVT_SHIFT=5)
    ours = result(npu, task.set(OUT_CVT_OFFSET=1, MINUS_EXP=14))
    np.testing.assert_allclose(ours, (x - zero_point) * 24379 / 2**19, 2**-11, 2**-13)


@pytest.mark.parametrize(("dtype", "lanes"), [("int8", 16), ("fp16", 8)])
@pytest.mark.parametrize(("rows", "columns"), [(2, 2), (3, 4)])
def test_unpooling(npu, dtype, lanes, rows, columns):
    x = small(lanes, 9, 13)
    task, width = elementwise(npu, x, dtype), 13 * columns
    npu.map(OUTPUT + 4096 * 2, 4096 * 8)
    task.set(UNPOOLING_EN=1, DPU_RDMA__KERNEL_WIDTH=columns, DPU_RDMA__KERNEL_HEIGHT=rows)
    task.set(DPU_RDMA__KERNEL_STRIDE_WIDTH=columns, DPU_RDMA__KERNEL_STRIDE_HEIGHT=rows)
    task.set(DPU__IN_PRECISION=1, DPU_RDMA__IN_PRECISION=1, DPU_RDMA__CHANNEL=8)
    task.set(DPU__WIDTH=width, WIDTH_WDMA=width, DPU__DST_SURF_STRIDE=width)
    task.set(DPU__DST_BASE_ADDR=OUTPUT + 4096 * 2)
    assert run(npu, notch(groups_of(task, rows), (rows - 1) * width)).end == "done"
    ours = from_cube(
        npu.buffers[OUTPUT + 4096 * 2], stored(x, dtype).dtype, (lanes, 9 * rows, width)
    )
    assert (ours == x.repeat(rows, 1).repeat(columns, 2)).all()


def test_scattered_atoms_make_nhwc(npu):
    x = small(24, 5, 8)
    task = elementwise(npu, x, "int16")
    for block in ("DPU", "DPU_RDMA"):
        task.set(**{f"{block}__WIDTH": 8, f"{block}__HEIGHT": 3, f"{block}__CHANNEL": 40})
    task.set(ORIG_CHANNEL=40, LINE_NOTCH_ADDR=32, SURF_NOTCH_ADDR=-80, TP_EN=1, TP_PRECISION=1)
    task.set(WIDTH_WDMA=3, HEIGHT_WDMA=5, CHANNEL_WDMA=40, DPU__DST_SURF_STRIDE=3, SURF_ADD=24)
    ours = written(npu, notch(groups_of(task, 8), 21), np.int16, x.size)
    assert (ours == x.transpose(1, 2, 0).ravel()).all()


def test_bytes_are_transposed_in_squares_of_sixteen(npu):
    x = small(16, 112, 1)
    task = elementwise(npu, x, "int8").set(TP_ORG_EN=1, DPU__SURF_LEN=112, SIZE_C_WDMA=6)
    task.set(WIDTH_WDMA=1, HEIGHT_WDMA=2, DPU__DST_SURF_STRIDE=7, SURF_ADD=1)
    assert (written(npu, notch(groups_of(task, 8), 55), np.int8, x.size) == x.ravel()).all()


def test_regrouping_keeps_the_first_channel(npu):
    x = small(16, 10, 11)
    task = elementwise(npu, x, "int8").set(RGP_TYPE=2, DPU__NONALIGN=1, DPU__SURF_LEN=7)
    assert (written(npu, task, np.int8, 110) == x[0].ravel()).all()


def test_the_greatest_of_each_pixel(npu):
    x = small(24, 1, 101) - 20
    task = elementwise(npu, x, "fp16").set(MINMAX_CTL=7, DPU__NONALIGN=1, DPU__SURF_LEN=13)
    assert (written(npu, task, np.float16, 101) == x.max(0).ravel()).all()


def test_bf16_out_and_in(npu):
    x = small(16, 3, 3) * 100
    task = elementwise(npu, x, "fp16").set(OUT_PRECISION=3)
    ours = written(npu, task, np.uint16, x.size).astype(np.uint32) << 16
    np.testing.assert_allclose(ours.view(np.float32), to_cube(x, 8).ravel(), 2**-8)
    # The reader widens its own type, and the multiplier is of the DPU's.
    task = elementwise(npu, x, "fp16").set(DPU_RDMA__IN_PRECISION=3, DPU_RDMA__PROC_PRECISION=3)
    npu.buffers[FEATURES][: 2 * x.size] = stored(to_cube(x / 100, 8), "bf16").ravel().view(np.uint8)
    task.raw({0x4040: 0x42}).set(BS_MUL_OPERAND=half_bits(-0.5))
    assert (result(npu, task) == x / -200).all()


def test_only_an_fp16_multiply_is_known_to_hang_in_the_converter(npu):
    x = small(8, 3, 3)
    task = elementwise(npu, x, "fp16", operand=x).set(EW_OP_TYPE=1)
    assert run(npu, task).end == "hang"
    task.set(DPU__IN_PRECISION=3, DPU__PROC_PRECISION=3)
    assert run(npu, task).end == "unsupported"
    assert run(npu, task.set(EW_OP_CVT_BYPASS=1)).end == "done"


def resized(task, height, width):
    task.set(CNA__DATAOUT_WIDTH=width, DATAOUT_ATOMICS=width * height, CORE__DATAOUT_WIDTH=width)
    task.set(DATAOUT_HEIGHT=height, WIDTH_WDMA=width, HEIGHT_WDMA=height)
    task.set(DPU__WIDTH=width, DPU__HEIGHT=height, DPU_RDMA__WIDTH=width, DPU_RDMA__HEIGHT=height)
    task.set(DPU__DST_SURF_STRIDE=width * height, SURF_ADD=4 * width * height)
    task.shape = (task.shape[0], height, width)
    return task


def test_deconvolution(npu):
    x, w = small(32, 3, 2), small(16, 32, 3, 3)
    task = convolution(npu, x, w, "fp16", pad=(2, 2))
    resized(task, 7, 6).set(DECONV=1, DECONV_Y_STRIDE=2, DECONV_X_STRIDE=3)
    expected = np.zeros((16, 7, 6))
    for y, column in np.ndindex(3, 2):
        stamp = np.einsum("c,ncij->nij", x[:, y, column], w[:, :, ::-1, ::-1])
        expected[:, 2 * y : 2 * y + 3, 3 * column : 3 * column + 3] += stamp
    assert (result(npu, task) == expected).all()


def test_a_stride_of_zero_broadcasts(npu):
    x, w = small(32, 1, 9), small(16, 32, 1, 1)
    task = resized(convolution(npu, x, w, "fp16"), 5, 9).set(CONV_Y_STRIDE=0, DATA_ENTRIES=0)
    assert (result(npu, task) == conv(x[None], w)[0]).all()


def test_three_atoms_of_weights_are_stored_with_a_fourth(npu):
    x, w = small(32, 4, 5), small(16, 32, 3, 3)
    task = convolution(npu, x, w, "fp16")
    assert (
        npu.buffers[WEIGHTS][: 2 * w.size].view(np.float16) == to_weights(w, 16, 32).ravel()
    ).all()
    task.set(DATAIN_CHANNEL=24, DATAIN_CHANNEL_REAL=24, DMA_CHANNEL=24)
    assert (result(npu, task) == conv(x[None, :24], w[:, :24])[0]).all()


def test_a_writer_that_takes_each_row_for_a_group(npu):
    """One of the four phases of a bilinear resize: every other pixel of every other row."""
    x, w = small(32, 3, 5), small(16, 32, 1, 1)
    task = convolution(npu, x, w, "fp16", "fp16")
    task.set(WIDTH_WDMA=1, HEIGHT_WDMA=5, CHANNEL_WDMA=48, DPU__DST_SURF_STRIDE=60, SURF_ADD=20)
    assert run(npu, notch(task, 1)).assumed == set()
    ours = from_cube(npu.buffers[OUTPUT], np.float16, (16, 6, 10))
    assert (ours[:, ::2, ::2] == conv(x[None], w)[0]).all()
    assert (ours[:, 1::2].copy().view(np.uint8) == UNWRITTEN).all()


def test_an_fp16_average_with_a_window_of_one(npu):
    x = small(8, 4, 6)
    with np.errstate(over="ignore"):
        assert (result(npu, pooling(npu, x, "fp16", "mean", 1, 2, 0)) == x[:, ::2, ::2]).all()


def test_surplus_surfaces_stay_inside_their_buffer(npu):
    x = small(32, 8, 8)
    task = elementwise(npu, x, "fp16").set(ORIG_CHANNEL=16, DPU__DST_BASE_ADDR=OUTPUT + 6144)
    assert run(npu, task).assumed == {"surplus-stays-inside"}
    assert (from_cube(npu.buffers[OUTPUT][6144:], np.float16, (16, 8, 8)) == x[:16]).all()
    assert run(npu, task.set(ORIG_CHANNEL=17)).end == "hang"


@needs_shared
@needs_runtime
def test_a_stopped_network_lists_all_that_is_lacking(tmp_path):
    data = (SHARED / "networks/nsbb+rknn-wakeword/test_bcblock.rknn").read_bytes()
    for word, value in ((0x0201_00000000_1060, 1), (0x0201_00000009_1014, 1 << 28)):
        data = data.replace(struct.pack("<Q", word), struct.pack("<Q", word | value << 16))
    model, capture = tmp_path / "odd.rknn", tmp_path / "odd.jsonl"
    model.write_bytes(data)
    probed = rkre("probe", "--runtime", RUNTIME, "--model", model, "-o", capture)
    replayed = rkre("replay", capture, status=1)
    assert "unsupported at task" in replayed.stdout and "in the capture too" in replayed.stdout
    for done in (probed, replayed, rkre("replay", model, status=1)):
        lacks = [line for line in done.stderr.splitlines() if "NPU lacks" in line]
        assert len(lacks) == 2 and all("first in layer" in line for line in lacks)
        assert "FC_SKIP_EN = 1" in done.stderr and "NN_MODE = 1" in done.stderr


@needs_shared
@pytest.mark.parametrize(
    "command", ["replay", "layers", pytest.param("probe", marks=needs_runtime)]
)
def test_a_network_is_not_passed_when_its_data_is_known_to_be_wrong(tmp_path, command):
    data = (SHARED / "networks/nsbb+rknn-wakeword/test_conv_c16.rknn").read_bytes()
    model, folder = tmp_path / "odd.rknn", tmp_path / "out"
    # FC_DATA_BANK = 1 in every write of CNA_CBUF_CON0
    model.write_bytes(re.sub(rb"(\x40\x10.)\0(\0\0\x01\x02)", b"\\1\x01\\2", data, flags=re.S))
    given = ["--runtime", RUNTIME, "--check", "--model"] if command == "probe" else []
    done = rkre(command, *given, model, "--tensors", folder, status=1)
    assert "FC_DATA_BANK = 1" in done.stdout + done.stderr
    if command == "replay":
        assert "wrong at task 0: layer 1 Conv" in done.stdout and not folder.exists()


@needs_shared
@needs_runtime
def test_probe_blames_the_runtime_for_a_cpu_operator(tmp_path):
    (model,) = PUBLIC.glob("**/mod_scalar.rknn")
    line = rkre_error("probe", "--runtime", RUNTIME, "--model", model, "-o", tmp_path / "x.jsonl")
    assert f"{RUNTIME} refused" in line and "CPU operator Mod" in line


@needs_shared
@needs_runtime
def test_probe_takes_the_chip_from_the_file(tmp_path):
    model, capture = SHARED / "networks/Loststray+RK3568_LPR/lprnet.rknn", tmp_path / "x.jsonl"
    rkre("probe", "--runtime", RUNTIME, "--model", model, "--no-compute", "-o", capture)
    assert '"soc":"rk3568"' in capture.read_text().splitlines()[0]
