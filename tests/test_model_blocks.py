"""Each block of the software NPU against numpy."""

from fractions import Fraction

import numpy as np
import pytest
from npu_bare import Npu, npu_fixture, to_cube  # noqa: F401
from npu_tasks import (
    BIAS,
    FEATURES,
    OPERAND,
    OUTPUT,
    WEIGHTS,
    add_residual,
    compress,
    convolution,
    elementwise,
    gemm,
    half_bits,
    pooling,
    result,
    single_bits,
    write,
)
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

LIMITS = {"int4": 8, "int8": 128, "int16": 900, "fp16": 60, "bf16": 60, "tf32": 60}


@pytest.fixture(name="rng")
def rng_fixture():
    return np.random.default_rng(7)


def integers(rng, dtype, *shape):
    return rng.integers(-LIMITS[dtype], LIMITS[dtype], shape)


def halves(rng, *shape):
    return rng.normal(0, 2, shape).astype(np.float16)


def windows(x, kernel, stride=(1, 1), pad=(0, 0), dilation=(1, 1), fill=0):
    """[channel, y, x, kernel y, kernel x]"""
    padded = np.pad(x, [(0, 0), (pad[0],) * 2, (pad[1],) * 2], constant_values=fill)
    reach = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
    view = sliding_window_view(padded, reach, (1, 2))
    return view[:, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def convolve(x, w, **options):
    rule = "cyxij,cij->cyx" if w.ndim == 3 else "cyxij,ncij->nyx"
    return np.einsum(rule, windows(x, w.shape[-2:], **options), w)


@pytest.mark.parametrize("dtype", list(LIMITS))
@pytest.mark.parametrize(
    ("kernel", "options"),
    [
        ((1, 1), {}),
        ((3, 3), {"pad": (1, 1)}),
        ((2, 5), {"stride": (3, 2), "pad": (0, 2)}),
        ((3, 2), {"dilation": (2, 3), "pad": (2, 1)}),
    ],
)
def test_convolution(npu, rng, dtype, kernel, options):
    x, w = integers(rng, dtype, 64, 13, 11), integers(rng, dtype, 128, 64, *kernel)
    task = convolution(npu, x, w, dtype, **options)
    assert_array_equal(result(npu, task), convolve(x, w, **options))


@pytest.mark.parametrize("written", [150, 150 % 64])
def test_channels_past_the_real_ones_count_as_zero(npu, rng, written):
    a, b = integers(rng, "fp16", 3, 160), integers(rng, "fp16", 16, 160)
    task = gemm(npu, a, b, "fp16").set(DATAIN_CHANNEL_REAL=written)
    assert_array_equal(result(npu, task)[:, :, 0], b[:, :150] @ a[:, :150].T)


def test_padding_takes_the_pad_value(npu, rng):
    x, w = integers(rng, "int8", 32, 5, 6), integers(rng, "int8", 32, 32, 3, 3)
    task = convolution(npu, x, w, "int8", pad=(1, 1)).set(CNA__PAD_VALUE=-7)
    assert_array_equal(result(npu, task), convolve(x, w, pad=(1, 1), fill=-7))


@pytest.mark.parametrize("dtype", ["int8", "fp16"])
def test_depthwise(npu, rng, dtype):
    x, w = rng.integers(-4, 4, (128, 9, 20)), rng.integers(-3, 3, (128, 3, 3))
    options = {"pad": (1, 1), "stride": (2, 1)}
    task = convolution(npu, x, w, dtype, dtype, **options)
    assert_array_equal(result(npu, task), convolve(x, w, **options))


@pytest.mark.parametrize(("dtype", "channels"), [("int8", 1), ("int8", 3), ("fp16", 4)])
def test_packed_image(npu, rng, dtype, channels):
    x, w = integers(rng, dtype, 32, 6, 16), integers(rng, dtype, 32, 32, 3, 3)
    task = convolution(npu, x, w, dtype, pad=(1, 1))
    pixels = x[:channels].transpose(1, 2, 0).astype(np.int8 if dtype == "int8" else np.float16)
    npu.put(OPERAND, pixels)
    task.set(FEATURE_BASE_ADDR=OPERAND, ARGB_IN=7 + channels, DATAIN_CHANNEL_REAL=channels)
    task.set(NONALIGN_DMA=1, GROUP_LINE_OFF=1, LINE_STRIDE=16)
    assert_array_equal(result(npu, task), convolve(x[:channels], w[:, :channels], pad=(1, 1)))


def test_input_converter_normalizes_each_channel(npu, rng):
    image, w = rng.integers(0, 256, (3, 6, 16)), integers(rng, "int8", 32, 32, 3, 3)
    task = convolution(npu, np.zeros((32, 6, 16)), w, "int8", pad=(1, 1))
    npu.put(OPERAND, image.transpose(1, 2, 0).astype(np.uint8))
    task.set(FEATURE_BASE_ADDR=OPERAND, ARGB_IN=10, DATAIN_CHANNEL_REAL=3, LINE_STRIDE=16)
    task.raw({0x104C: 0xE38E0}).set(NONALIGN_DMA=1, GROUP_LINE_OFF=1, PER_CHANNEL_CVT_EN=0xFFF)
    scales, offsets = np.array([16384, 9001, 20000]), np.array([-128, -60, -99])
    for i in range(3):
        task.set(**{f"CVT_SCALE{i}": scales[i], f"CVT_OFFSET{i}": offsets[i]})
    x = (np.rint(image * scales[:, None, None] / 2**14) + offsets[:, None, None]).clip(-128, 127)
    assert_array_equal(result(npu, task), convolve(x, w[:, :3], pad=(1, 1)))


def test_compressed_weights(npu, rng):
    a, b = (
        integers(rng, "int8", 3, 64),
        integers(rng, "int8", 32, 64) >> rng.integers(0, 8, (32, 64)),
    )
    task = compress(npu, gemm(npu, a, b, "int8"))
    assert_array_equal(result(npu, task)[:, :, 0], b @ a.T)


def to_fp32(exact):
    """Rounds a Fraction once, where float() and then float32() would round twice."""
    if exact == 0:
        return np.float32(0)
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    unit = Fraction(2) ** (exponent - 23)
    return np.float32(round(exact / unit) * unit)


def documented_sum(a, b):
    total = np.float32(0)
    for first in range(0, len(a), 32):
        pairs = zip(a[first : first + 32].tolist(), b[first : first + 32].tolist(), strict=True)
        total += to_fp32(sum(Fraction(x) * Fraction(y) for x, y in pairs))
    return total


@pytest.mark.parametrize("spread", ["normal", "every exponent", "cancelling"])
def test_fp16_sums_follow_the_documented_order(npu, rng, spread):
    a, b = halves(rng, 9, 96), halves(rng, 16, 96)
    if spread != "normal":
        a, b = (
            (rng.integers(0, 0x7C00, v.shape) | rng.integers(0, 2, v.shape) << 15)
            .astype(np.uint16)
            .view(np.float16)
            for v in (a, b)
        )
    if spread == "cancelling":
        a[:, 2:32], b[:, 2:32] = halves(rng, 9, 30) / 4096, halves(rng, 16, 30) / 4096
        a[:, :2], b[:, :2] = (60000, -60000), 60000
        a, b = np.roll(a[:, :32], -1, 1), np.roll(b[:, :32], -1, 1)
    expected = np.array([[documented_sum(row, kernel) for row in a] for kernel in b])
    assert_array_equal(result(npu, gemm(npu, a, b, "fp16"))[:, :, 0], expected)


def test_a_run_is_rounded_once(npu):
    """The tiny product breaks a tie that a sum in doubles would round to even."""
    a, b = np.zeros((1, 32)), np.zeros((16, 32))
    a[0, :3] = b[:, :3] = 4096, 1, 2.0**-24
    assert result(npu, gemm(npu, a, b, "fp16"))[0, 0, 0] == 2**24 + 2


@pytest.mark.parametrize(("k", "expected"), [(256, 25.59375), (4096, 409.5)])
def test_tenths_show_the_rounding_of_the_input(npu, k, expected):
    task = gemm(npu, np.full((1, k), 0.1), np.ones((16, k)), "fp16")
    assert (result(npu, task) == expected).all()


def test_tf32_rounds_its_operands(npu):
    a, b = np.zeros((2, 16)), np.ones((16, 16))
    a[:, 0] = 1 + 2.0**-11, 1 + 3 * 2.0**-11
    assert result(npu, gemm(npu, a, b, "tf32"))[0, :, 0].tolist() == [1, 1 + 2.0**-9]


@pytest.mark.parametrize(
    ("dtype", "value", "limit"), [("int4", -8, 2**15), ("int16", -32768, 2**31)]
)
def test_integer_sums_saturate(npu, dtype, value, limit):
    a = np.repeat([[value], [-value - 1]], 1024, 1)
    task = gemm(npu, a, np.full((64, 1024), value), dtype)
    assert result(npu, task)[0, :, 0].tolist() == [limit - 1, -limit]


def test_threads_change_nothing(rng):
    a, b = halves(rng, 64, 2048), halves(rng, 512, 2048)
    outputs = []
    for threads in (1, 5):
        with Npu(threads=threads) as npu:
            outputs.append(result(npu, gemm(npu, a, b, "fp16")))
    assert_array_equal(*outputs)
    assert_allclose(outputs[0][:, :, 0], b.astype(float) @ a.T.astype(float), atol=1e-3)


def test_quantized_layer(npu, rng):
    """The zero-point term, BS with all three operands from memory, and the converter."""
    x, w = integers(rng, "int8", 32, 6, 7), integers(rng, "int8", 32, 32, 3, 3)
    bias, zero, scale = (rng.integers(*r, 32) for r in [(-9999, 9999), (-20, 20), (9000, 16384)])
    task = convolution(npu, x, w, "int8", "int8", pad=(1, 1)).set(CNA__PAD_VALUE=5)
    parts = [bias.astype(np.int32), zero.astype(np.int16), scale.astype(np.int16)]
    npu.put(BIAS, np.hstack([part.view(np.uint8).reshape(4, -1) for part in parts]))
    task.raw({0x4040: 0x20140}).set(BRDMA_DATA_USE=7, BS_BASE_ADDR=BIAS, OD_BYPASS=0, OW_SRC=1)
    task.set(BS_MUL_SRC=1, BS_MUL_SHIFT_VALUE=14, BS_MUL_SHIFT_VALUE_NEG=15)
    task.set(OUT_CVT_SCALE=20000, OUT_CVT_SHIFT=24, OUT_CVT_OFFSET=-3)

    sums = convolve(x, w + zero[:, None, None, None], pad=(1, 1), fill=5)
    product = (sums + bias[:, None, None]) * scale[:, None, None]
    scaled = np.rint(product / np.where(product < 0, 2**15, 2**14))
    assert_array_equal(result(npu, task), (np.rint(scaled * 20000 / 2**24) - 3).clip(-128, 127))


@pytest.mark.parametrize(("away", "expected"), [(0, [0, 2, 2, 0, -2]), (1, [1, 2, 3, -1, -2])])
@pytest.mark.parametrize("block", ["CORE", "DPU"])
def test_ties(npu, block, away, expected):
    a = np.zeros((5, 32))
    a[:, 0] = 1, 3, 5, -1, -3
    task = gemm(npu, a, np.ones((32, 32)), "int8")
    if block == "CORE":
        task.set(CLIP_TRUNCATE=1, CORE__ROUND_TYPE=away)
    else:
        task.set(OUT_CVT_SHIFT=1, CVT_ROUND=away)
    assert result(npu, task)[0, :, 0].tolist() == expected


def test_bs_adds_first_and_bn_multiplies_first(npu, rng):
    x = halves(rng, 16, 3, 50)
    task = elementwise(npu, x, "fp16", "fp32").raw({0x4040: 0x40040, 0x4060: 0x20080})
    task.set(BS_ALU_OPERAND=single_bits(0.3), BS_MUL_OPERAND=half_bits(1.5))
    task.set(BN_ALU_OPERAND=single_bits(0.7), BN_MUL_OPERAND=half_bits(-2.5))
    task.set(BN_RELUX_CMP_DAT=single_bits(6))
    f = np.float32
    expected = (x.astype(f) - f(0.3)) * f(1.5) * f(-2.5) + f(0.7)
    assert_array_equal(result(npu, task), expected.clip(0, 6))


@pytest.mark.parametrize(("scale", "zero", "shift"), [(16668, 2, 8), (32430, 381, 17)])
def test_integer_bn_shifts_after_it_adds(npu, rng, scale, zero, shift):
    """The vendor's operands, as ork-driver captured them: the addend is zero point times scale."""
    x = integers(rng, "int16", 16, 3, 50)
    task = elementwise(npu, x, "int16", "int32").raw({0x4060: 0x20040})
    task.set(BN_MUL_OPERAND=scale, BN_ALU_OPERAND=-zero * scale)
    task.set(BN_MUL_SHIFT_VALUE=shift, BN_MUL_SHIFT_VALUE_NEG=shift)
    assert_array_equal(result(npu, task), np.rint((x - zero) * scale / 2**shift))


def test_prelu_with_a_slope_per_channel(npu, rng):
    x, slopes = halves(rng, 16, 2, 9), halves(rng, 16)
    task = elementwise(npu, x, "fp16").raw({0x4040: 0x62})
    npu.put(BIAS, slopes)
    task.set(BS_MUL_SRC=1, BRDMA_DATA_USE=4, BS_BASE_ADDR=BIAS)
    assert_array_equal(result(npu, task), np.where(x < 0, x * slopes[:, None, None], x))


def test_bn_with_operands_from_memory(npu, rng):
    x, scale, shift = halves(rng, 16, 2, 9), halves(rng, 16), halves(rng, 16).astype(np.float32)
    task = elementwise(npu, x, "fp16", "fp32").raw({0x4060: 0x20140})
    npu.put(BIAS, np.hstack([part.view(np.uint8).reshape(2, -1) for part in (shift, scale)]))
    task.set(BN_MUL_SRC=1, NRDMA_DATA_USE=5, BN_BASE_ADDR=BIAS)
    expected = x.astype(np.float32) * scale[:, None, None] + shift[:, None, None]
    assert_array_equal(result(npu, task), expected)


OPERATIONS = {
    0: np.maximum,
    1: np.minimum,
    2: np.add,
    3: np.divide,
    4: np.subtract,
    5: lambda a, _: np.abs(a),
    6: lambda a, _: -a,
    7: lambda a, _: np.floor(a),
    8: lambda a, _: np.ceil(a),
}


@pytest.mark.parametrize("algorithm", list(OPERATIONS))
def test_fp16_elementwise(npu, rng, algorithm):
    x, y = halves(rng, 24, 7, 33), halves(rng, 24, 7, 33)
    task = elementwise(npu, x, "fp16", operand=y).set(EW_ALU_ALGO=algorithm)
    assert_array_equal(result(npu, task), OPERATIONS[algorithm](x, y))


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32"])
@pytest.mark.parametrize("multiplies", [0, 1])
def test_integer_elementwise_saturates(npu, rng, dtype, multiplies):
    info = np.iinfo(dtype)
    x, y = rng.integers(info.min, info.max, (2, 32, 3, 5)) >> rng.integers(0, 8, (2, 32, 3, 5))
    task = elementwise(npu, x, dtype, operand=y).set(EW_OP_TYPE=multiplies)
    expected = x * y.astype(np.int16) if multiplies else x + y
    assert_array_equal(result(npu, task), expected.clip(info.min, info.max))


def test_operand_per_channel_and_in_registers(npu, rng):
    x, y = rng.integers(-999, 999, (8, 3, 5)), rng.integers(-999, 999, (8, 1, 1))
    task = elementwise(npu, x, "int16", operand=y).set(EW_DATA_MODE=0, ERDMA_DATA_MODE=0)
    assert_array_equal(result(npu, task), x + y)
    task = elementwise(npu, x, "int16").raw({0x4070: 0x40380})
    task.set(**{f"EW_OPERAND_{i}": value for i, value in enumerate(y.flat)})
    assert_array_equal(result(npu, task), x - y)


def test_residual_through_the_operand_converter(npu, rng):
    x, w = rng.integers(-3, 3, (32, 4, 5)), rng.integers(-3, 3, (64, 32, 1, 1))
    y = integers(rng, "int8", 64, 4, 5)
    task = convolution(npu, x, w, "int8", "int8")
    add_residual(npu, task, y, "int8")
    task.set(EW_CVT_TYPE=1, EW_OP_CVT_OFFSET=-9, EW_OP_CVT_SCALE=5, EW_OP_CVT_SHIFT=3)
    expected = convolve(x, w) + np.rint((y - 9) * 5 / 8)
    assert_array_equal(result(npu, task), expected.clip(-128, 127))


def lut_task(npu, x, function, offset):
    """Looks up `function`, in Q15, over -8 to 8."""
    task = elementwise(npu, x, "fp16").raw({0x4060: 0x20040, 0x4070: 0x300, 0x4108: 0x68})
    task.raw({0x410C: 0x50500}).set(LUT_LE_START=-16384, LUT_LO_END=16384)
    task.set(BN_MUL_OPERAND=half_bits(2048), OUT_CVT_OFFSET=offset, MINUS_EXP=15, DPU__CVT_TYPE=1)
    for table, start in enumerate((-8, 0)):
        entries = np.rint(function(start + np.arange(513) / 64) * 32768).clip(0, 32767)
        task.extra += [write(0x4100, 2 + table << 16), *(write(0x4104, int(e)) for e in entries)]
    return task


def test_lut_interpolates_and_outlasts_its_job(npu):
    def sigmoid(values):
        return 1 / (1 + np.exp(-values.astype(float)))

    x = np.linspace(-12, 12, 4000).astype(np.float16).reshape(8, 1, -1)
    task = lut_task(npu, x, sigmoid, 1)
    assert_allclose(result(npu, task), sigmoid(x), atol=6e-4)
    task.extra = []
    npu.buffers[OUTPUT][:] = 0
    assert_allclose(result(npu, task), sigmoid(x), atol=6e-4)


def test_lut_extends_by_its_slope(npu):
    x = np.linspace(1, 24, 64).astype(np.float16).reshape(8, 1, -1)
    task = lut_task(npu, x, lambda values: values / 32, 0)
    task.set(LUT_LO_SLOPE_OFLOW_SCALE=4, LUT_LO_SLOPE_OFLOW_SHIFT=3)
    assert_allclose(result(npu, task), x / 32, atol=5e-4)


def test_lut_spikes_where_its_result_is_zero(npu):
    task = lut_task(npu, np.full((8, 1, 1), -7), np.zeros_like, 0)
    assert (result(npu, task) == 4).all()


def test_transpose(npu, rng):
    x = integers(rng, "int16", 32, 4, 8)
    task = elementwise(npu, x, "int16").set(TP_ORG_EN=1, TP_PRECISION=1, SIZE_C_WDMA=3)
    task.set(SIZE_E_0=8, SIZE_E_1=8, SIZE_E_2=8, WIDTH_WDMA=2, HEIGHT_WDMA=2, DPU__SURF_LEN=128)
    result(npu, task.set(DPU__DST_SURF_STRIDE=4, SURF_ADD=32))
    assert_array_equal(npu.buffers[OUTPUT].view(np.int16)[: x.size], x.reshape(-1))


@pytest.mark.parametrize("dtype", ["int8", "fp16"])
@pytest.mark.parametrize("method", ["mean", "max", "min"])
@pytest.mark.parametrize(("window", "stride", "pad"), [(2, 2, 0), (4, 1, 2), (3, 2, 1)])
def test_pooling(npu, rng, dtype, method, window, stride, pad):
    x = integers(rng, dtype, 32, 10, 13)
    fill = {"mean": 0, "max": -128, "min": 127}[method]
    task = pooling(npu, x, dtype, method, window, stride, pad)
    task.set(PAD_VALUE_0=half_bits(fill) if dtype == "fp16" else fill & 0x7FFFF)
    view = windows(x, (window,) * 2, (stride,) * 2, (pad,) * 2, fill=fill)
    expected = getattr(view, method)(axis=(3, 4))
    if dtype == "int8":
        assert_array_equal(result(npu, task), np.rint(expected))
    else:
        assert_allclose(result(npu, task), expected, rtol=1e-3 if window == 3 else 0)


def test_operands_and_output_span_adjacent_buffers(npu, rng):
    a, b = integers(rng, "int8", 100, 128), integers(rng, "int8", 64, 128)
    task = gemm(npu, a, b, "int8")
    contents = {address: npu.buffers[address].copy() for address in (FEATURES, WEIGHTS, OUTPUT)}
    npu.clear()
    for address, data in contents.items():
        for first in reversed(range(0, data.size, 4096)):
            npu.put(address + first, data[first : first + 4096])
    task.shape = (4, 100, 1)
    result(npu, task)
    pages = [npu.buffers[OUTPUT + first] for first in range(0, contents[OUTPUT].size, 4096)]
    expected = to_cube((b @ a.T)[:, :, None], 4).reshape(-1)
    assert_array_equal(np.hstack(pages).view(np.int32)[: expected.size], expected)
