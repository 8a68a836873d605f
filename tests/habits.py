"""Small programs with the habits of other people's runtimes, to run under `rkre run`.

`habits.py DRIVER NAME...` runs those habits in turn, and each checks its own result.
"""

import ctypes
import mmap
import os
import struct
import sys
from types import SimpleNamespace

import driver_client
import numpy as np
from driver_client import call, card, new_bo, new_buffer, slots
from npu_bare import align
from npu_tasks import (
    OPERAND,
    OUTPUT,
    REGCMD,
    WEIGHTS,
    convolution,
    elementwise,
    gemm,
    half_bits,
    link,
    output,
    pooling,
    word,
    write,
)
from numpy.testing import assert_allclose, assert_array_equal

ADDRESSES = {0x0010, 0x1070, 0x1110, 0x4020, 0x5018, 0x5038, 0x6070, 0x701C}
SPACING = 4096 * 8
RESET = 6
rng = np.random.default_rng(1)


class Device:
    """Takes the place of the bare NPU for the builders of npu_tasks, and moves their addresses."""

    def __init__(self, driver):
        self.rocket = driver == "rocket"
        self.fd = os.open("/dev/accel/accel0", os.O_RDWR) if self.rocket else card()
        self.clear()

    def clear(self):
        self.made, self.buffers = {}, {}
        if not self.rocket:
            call(self.fd, "action", code=RESET)

    def map(self, address, size):
        made = new_bo(self.fd, size) if self.rocket else new_buffer(self.fd, size, flags=0x409)
        self.made[address] = made
        self.buffers[address] = np.frombuffer(made.bytes, np.uint8)
        return self.buffers[address]

    def put(self, address, data):
        self.map(address, align(data.nbytes, 4096))[: data.nbytes] = data.reshape(-1).view(np.uint8)

    def amount(self, words):
        return (words + 1) // 2 - 1

    def moved(self, one):
        offset, value = one & 0xFFFF, one >> 16 & 0xFFFFFFFF
        if offset not in ADDRESSES or not value:
            return one
        return write(offset, self.made[value & 0xFF000000].dma + (value & 0xFFFFFF))

    def run(self, *tasks, edit=list):
        """The last task's output. `edit` changes each task's words, trailer included."""
        streams = [edit(words) for words in link(self, tasks)]
        regcmd = self.map(REGCMD, len(tasks) * SPACING).view(np.uint64)
        places = [self.made[REGCMD].dma + i * SPACING for i in range(len(tasks))]
        for i, words in enumerate(streams):
            regcmd[i * SPACING // 8 :][: len(words)] = [self.moved(one) for one in words]
        listed = list(zip(places, map(len, streams), strict=True))
        if self.rocket:
            self.submit_job(listed)
        else:
            self.submit_chain(listed, 0xC00 if tasks[-1].enable & 0x20 else 0x300)
        return output(self, tasks[-1])

    def submit_chain(self, listed, int_mask):
        records = new_buffer(self.fd, flags=0x409)
        for i, (place, count) in enumerate(listed):
            values = (0, 0, 0, int_mask, 0x1FFFF, 0, count - 4, 0, place)
            struct.pack_into("<8IQ", records.bytes, 40 * i, *values)
        usual = {"flags": 5, "timeout": 6000, "core_mask": 1, "fence": -1, "tasks": records.obj}
        call(self.fd, "submit", number=len(listed), slots=slots((0, len(listed))), **usual)

    def submit_job(self, listed):
        reads = [made.handle for address, made in self.made.items() if address != OUTPUT]
        lists = [np.array(each, np.uint32) for each in (listed, reads, [self.made[OUTPUT].handle])]
        pointers = [each.ctypes.data for each in lists]
        job = ctypes.create_string_buffer(
            struct.pack("<3Q4I", *pointers, len(listed), 8, len(reads), 1)
        )
        call(self.fd, "jobs", jobs=ctypes.addressof(job), count=1, size=40)


def small(*shape):
    return rng.integers(-4, 5, shape)


def product(npu, m=4, k=64, n=32, dtype="fp16"):
    a, b = small(m, k), small(n, k)
    return complete(gemm(npu, a, b, dtype)), (b @ a.T)[:, :, None]


def addition(npu, shape=(8, 3, 5)):
    x, y = small(*shape), small(*shape)
    return complete(elementwise(npu, x, "fp16", operand=y)), x, y


def complete(task):
    """Also writes the registers that a careful program does not leave to a reset."""
    zeros = [0x5048, 0x504C] + [0x1060, 0x1100] * (task.enable & 1)
    task.registers = dict.fromkeys(zeros, 0) | task.registers
    return task


def without(task, *offsets):
    for offset in offsets:
        del task.registers[offset]
    return task


def ramp(npu, out="fp16", step=0):
    """Looks up x / 2**step + 1000 for whole numbers x from 0 to 511."""
    x = rng.integers(0, 512, (8, 1, 6))
    task = complete(elementwise(npu, x, "fp16", out)).raw({0x4070: 0x302, 0x4108: 0x68})
    task.set(LUT_LE_INDEX_SELECT=step, LUT_LO_INDEX_SELECT=step)
    task.set(LUT_LE_START=-512, LUT_LE_END=0, LUT_LO_START=0, LUT_LO_END=512, DPU__CVT_TYPE=1)
    for table, start in enumerate((488, 1000)):
        entries = (write(0x4104, start + i) for i in range(513))
        task.extra += [write(0x4100, 2 + table << 16), *entries]
    return task, x / 2**step + 1000


def none(npu):
    task, expected = product(npu)
    assert_array_equal(npu.run(task), expected)


def no_marker(npu):
    task, expected = product(npu)
    assert_array_equal(npu.run(task, edit=lambda words: words[:-2] + words[-1:]), expected)


def stray_target(npu):
    task, expected = product(npu)
    task.extra += [word(1, 0x40C4, 0), word(1, 0, 0)]
    assert_array_equal(npu.run(task), expected)


def unwritten_converter(npu):
    task, x, y = addition(npu)
    assert_array_equal(npu.run(without(task, 0x4084)), x + y)


def unwritten_stages(npu):
    task, x, y = addition(npu)
    assert_array_equal(npu.run(without(task, 0x4040, 0x4060)), x + y)


def unwritten_width(npu):
    task, x, y = addition(npu)
    assert_array_equal(npu.run(without(task, 0x4030)), x + y)


def unwritten_reader(npu):
    task, x, y = addition(npu)
    npu.put(OPERAND, np.full(y.size, 4, np.float16))
    task.set(EW_ALU_ALGO=3, EW_OP_CVT_BYPASS=1, FP32TOFP16_EN=0)
    assert_array_equal(npu.run(without(task, 0x5044)), x / 4)


def idle_reader(npu):
    x = small(8, 3, 5)
    assert_array_equal(npu.run(complete(elementwise(npu, x, "fp16")).set(ERDMA_DISABLE=0)), x)


def operand_per_channel(npu):
    task, x, _ = addition(npu)
    y = small(8)
    npu.put(OPERAND, y.astype(np.float16))
    assert_array_equal(npu.run(task.set(ERDMA_DATA_MODE=0)), x + y[:, None, None])


def equal_in_a_maximum(npu):
    task, x, y = addition(npu)
    assert_array_equal(npu.run(task.set(EW_ALU_ALGO=0, EW_EQUAL_EN=1)), np.maximum(x, y))


def narrowing_beside_fp32(npu):
    task, expected = ramp(npu, "fp32")
    assert_array_equal(npu.run(task.set(FP32TOFP16_EN=1)), expected)


def narrowing_beside_fp32_sums(npu):
    task, expected = product(npu)
    assert_array_equal(npu.run(task.set(FP32TOFP16_EN=1)), expected)


def between_lut_entries(npu):
    task, expected = ramp(npu, "fp32", step=5)
    assert_array_equal(npu.run(task), expected)
    assert_array_equal(npu.run(task.set(OUT_CVT_OFFSET=1)), np.floor(expected) + 1)


def wide_lut_range(npu):
    task, expected = ramp(npu)
    assert_array_equal(npu.run(task.set(LUT_LO_END=1 << 20)), expected)


def lut_under_pingpong(npu):
    task, expected = ramp(npu)
    assert_array_equal(npu.run(task, task), expected)


def no_writer_channels(npu):
    task, expected = product(npu)
    assert_array_equal(npu.run(task.raw({0x4058: 0})), expected)


def too_many_weight_bytes(npu):
    x, w = small(32, 4, 4), small(32, 1, 1)
    task = complete(convolution(npu, x, w, "fp16", "fp16"))
    assert_array_equal(npu.run(task.set(WEIGHT_BYTES=32 * 64)), x * w)


def overlapping_surfaces(npu):
    task, expected = product(npu, n=16)
    assert_array_equal(npu.run(task.set(DPU__DST_SURF_STRIDE=2))[:4], expected[:4])


def nan_as_a_number(npu):
    """An equality test: a difference times infinity is NaN where it was 0."""
    x = np.arange(8).reshape(8, 1, 1)
    task = complete(elementwise(npu, x, "fp16")).raw({0x4040: 0x42})
    task.set(BS_MUL_OPERAND=half_bits(np.inf), MINUS_EXP=1)
    assert npu.run(task).ravel().tolist() == [32800] + [32768] * 7


def too_many_grains(npu):
    task, expected = product(npu)
    assert_array_equal(npu.run(task.raw({0x1010: 1024 << 4})), expected)


def unfetched_rows(npu):
    task, expected = product(npu)
    assert_array_equal(npu.run(task.set(DATAIN_HEIGHT=9)), expected)


def too_many_rows(npu, filled=6):
    """The task is as tall as the data banks allow, however few rows there are."""
    a, b = np.pad(small(filled, 32), ((0, 2560 - filled), (0, 0))), small(16, 32)
    task = complete(gemm(npu, a, b, "fp16")).raw({0x1020: 0x10000 + 2560, 0x1084: 0x10000 + 2560})
    assert_array_equal(npu.run(task)[:, :512, 0], b @ a[:512].T)


def rows_lost(npu):
    too_many_rows(npu, filled=513)


def zero_rows_past_the_banks(npu, filled=4, taps=1):
    """A tile is padded to 7 rows, of which 4 fit, and only the results of those are read."""
    x = np.pad(small(64, filled, 64), ((0, 0), (0, 7 - filled), (0, 0)))
    w = small(16, 64, taps, 1)
    task = complete(convolution(npu, x, w, "fp16", "fp16")).set(DATA_BANK=1, WEIGHT_BANK=11)
    windows = np.lib.stride_tricks.sliding_window_view(x, taps, axis=1)
    expected = np.einsum("cyxt,nct->nyx", windows, w[..., 0])
    result, good = npu.run(task), 5 - taps
    assert_array_equal(result[:, :good], expected[:, :good])
    assert (result[:, good:] != expected[:, good:]).any(axis=(0, 2)).all()


def zero_windows_past_the_banks(npu):
    zero_rows_past_the_banks(npu, filled=2, taps=3)


def values_past_the_banks(npu):
    zero_rows_past_the_banks(npu, filled=5)


def border_past_the_banks(npu):
    """The lost rows are zeros, but a window takes one together with values."""
    zero_rows_past_the_banks(npu, filled=3, taps=3)


def nothing_before_the_lost_rows(npu):
    zero_rows_past_the_banks(npu, filled=0)


def short_group(npu, stored=10):
    a, b = small(1, 96), small(32, 96)
    task = complete(gemm(npu, a, b, "int8")).set(WEIGHT_KERNELS=10, WEIGHT_BYTES=960)
    runs = np.pad(b[:10], ((0, stored - 10), (0, 0))).reshape(stored, 3, 32).transpose(1, 0, 2)
    npu.put(WEIGHTS, runs.astype(np.int8))
    assert_array_equal(npu.run(task.set(ORIG_CHANNEL=10))[:10, :, 0], b[:10] @ a.T)


def short_group_padded(npu):
    short_group(npu, stored=32)


def half_a_pad_value(npu):
    x, w = small(64, 1, 1), small(64, 3, 3)
    task = complete(convolution(npu, x, w, "int8", "int8", pad=(1, 1))).raw({0x1184: 0x0101})
    expected = w.sum(axis=(1, 2)) + w[:, 1, 1] * (x.ravel() - 1)
    assert_array_equal(npu.run(task).ravel(), expected)


def halved_sums(npu):
    a, b = small(4, 64), small(32, 64)
    task = complete(gemm(npu, a, b, "int8")).set(OD_BYPASS=0, OW_OP=24, CLIP_TRUNCATE=1)
    assert_array_equal(npu.run(task)[:, :, 0], np.rint((b + 24) @ a.T / 2))


def live_links(npu):
    task, expected = product(npu)
    assert_array_equal(npu.run(task, task, task), expected)


def pool(npu, *extra, tasks=1):
    x = small(8, 4, 6)
    task = pooling(npu, x, "fp16", "mean", 2, 2, 0)
    task.extra += [write(*item) for item in extra]
    assert_allclose(npu.run(*[task] * tasks), x.reshape(8, 2, 2, 3, 2).mean(axis=(2, 4)))


def pool_twice_in_a_job(npu):
    pool(npu, tasks=2)


def pool_with_extra_words(npu):
    pool(npu, (0x7038, 1), (0x7008, 1))


def own_libc_handle(npu):
    """Python's ctypes finds ioctl and mmap with dlsym, which passes preloads by."""
    libc = ctypes.CDLL("libc.so.6", use_errno=True)
    libc.mmap.restype = ctypes.c_void_p

    def mapped(fd, size, offset):
        at = libc.mmap(None, ctypes.c_size_t(size), 3, mmap.MAP_SHARED, fd, ctypes.c_long(offset))
        return (ctypes.c_char * size).from_address(at)

    driver_client.libc, driver_client.mmap = libc, SimpleNamespace(mmap=mapped)
    none(npu)


def throwaway_addition(npu):
    """The first addition inherits the product's SIZE_E and hangs; the reset mends the second."""
    for _ in range(2):  # once for each group of registers
        none(npu)
    task, x, y = addition(npu)
    npu.run(without(task, 0x4024, 0x4050, 0x40C0))
    assert_array_equal(npu.run(task), x + y)


def hang(npu):
    npu.run(product(npu)[0].set(SIZE_E_0=8))


def other_hang(npu):
    npu.run(product(npu)[0], edit=lambda words: [*words[:-1], 0])


if __name__ == "__main__":
    device = Device(sys.argv[1])
    for name in sys.argv[2:]:
        globals()[name](device)
