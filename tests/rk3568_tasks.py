"""RK3566/8 tasks, as bare register values with their operands, apart from the dictionary and the
synthesizer. Modes are those of the vendor's networks."""

import numpy as np
from npu_bare import align, to_cube
from npu_tasks import BIAS, FEATURES, OPERAND, OUTPUT, WEIGHTS, Task

LANES = {np.dtype(np.int8): 8, np.dtype(np.float16): 4}
RNG = np.random.default_rng(3568)


def values(dtype, *shape):
    """Small whole numbers, whose sums are exact in every type."""
    return RNG.integers(-3, 4, shape).astype(dtype)


def surface(height, width):
    return align(height * width, 4) if height * width > 1 else 1


def cube(x):
    planes = to_cube(x, LANES[x.dtype]).reshape(-1, x[0].size, LANES[x.dtype])
    return np.pad(planes, [(0, 0), (0, surface(*x.shape[1:]) - x[0].size), (0, 0)])


def output(npu, task):
    channels, height, width = task.shape
    lanes, pitch = LANES[task.out], surface(height, width)
    planes = npu.buffers[OUTPUT].view(task.out)[: channels * pitch].reshape(-1, pitch, lanes)
    return planes[:, : height * width].transpose(0, 2, 1).reshape(task.shape)


def start(enable, x, shape):
    task = Task(enable)
    task.shape, task.out, task.operands = shape, x.dtype, {FEATURES: cube(x)}
    return task.raw({block << 12 | 4: 0xE for block in range(1, 8) if enable << 1 >> block & 1})


def load(npu, task):
    npu.clear()
    for address, data in task.operands.items():
        npu.put(address, data)
    npu.map(OUTPUT, 1 << 17)
    return task


def set_dpu(task, mode, atoms):
    channels, height, width = task.shape
    real, pitch = task.out == np.float16, surface(height, width) * 8
    sizes = {0x4030: width - 1, 0x4034: height - 1, 0x403C: (channels - 1) * 0x10001, 0x4038: 0}
    reads = {0x500C: width - 1, 0x5010: height - 1, 0x5014: channels - 1, 0x5048: 0, 0x504C: 0}
    task.raw(sizes | reads | {0x400C: 0x108 | mode, 0x4010: 0x48000002 * real, 0x4020: OUTPUT})
    task.raw({0x4024: pitch, 0x40C0: pitch * atoms, 0x4050: 0x124 * (atoms - 1) | 2})
    task.raw({0x4040: 0x53, 0x4060: 0x53, 0x4070: 0x383, 0x4078: 1, 0x4084: 1, 0x4088: 0})
    task.raw({0x501C: 1, 0x5028: 1, 0x5034: 1, 0x5044: 0x4000 | 0x10040 * real})
    task.registers[0x5044] |= mode & 1 | mode >> 4 << 1
    return task


def pack(w, group, run):
    """[kernel, channel, y, x], with the last groups short."""
    return np.concatenate(
        [
            w[n : n + group, c : c + run].transpose(2, 3, 0, 1).reshape(-1)
            for n in range(0, len(w), group)
            for c in range(0, w.shape[1], run)
        ]
    )


def convolution(x, w, stride=1, pad=0, pad_value=0):
    """w[channel, y, x] is depthwise."""
    lanes, depthwise, (channels, height, width) = LANES[x.dtype], w.ndim == 3, x.shape
    (kh, kw), code, mode = w.shape[-2:], 2 * (x.dtype == np.float16), 3 * depthwise
    oh, ow = (height + 2 * pad - kh) // stride + 1, (width + 2 * pad - kw) // stride + 1
    task = start(0x1F, x, (len(w), oh, ow))
    task.operands[WEIGHTS] = pack(w[None] if depthwise else w, 2 * lanes, 4 * lanes)
    count = 1 if depthwise else len(w)
    entries = -(-width * channels // (4 * lanes))
    task.raw({0x100C: code * 0x110 | mode, 0x1010: (kh + 3 * stride) << 4, 0x1014: 9 * stride})
    task.raw({0x1020: width << 16 | height, 0x1024: (channels - 1) << 16 | channels})
    task.raw({0x1028: ow, 0x102C: ow * oh, 0x1030: w.nbytes, 0x1034: w.nbytes // count})
    task.raw({0x1038: kw << 24 | kh << 16 | count, 0x1040: 0x71, 0x1044: width << 16 | entries})
    task.raw({0x104C: 0xA, 0x1068: (pad_value & 0xFFFF) << 16 | pad * 0x11, 0x1070: FEATURES})
    task.raw({0x1078: 0x171C07, 0x107C: width, 0x1080: surface(height, width), 0x1088: channels})
    task.raw({0x1084: width << 16 | height, 0x1110: WEIGHTS})
    task.raw({0x200C: code << 12 | 2 * depthwise | 1, 0x300C: code << 12 | 2 * depthwise})
    task.raw({0x3010: (oh - 1) << 16 | ow - 1, 0x3014: len(w) - 1})
    return set_dpu(task, mode << 4, 4 if depthwise else 2)


def copy(x):
    task = set_dpu(start(0x18, x, x.shape), 1, 1)
    return task.raw({0x5018: FEATURES, 0x504C: (surface(*x.shape[1:]) - x[0].size) * 8})


def with_operands(task, bias, zero_points, factors):
    """(sum + zero point * window + bias) * factor >> 4, in blocks of four channels."""
    parts = [bias.astype(np.int32), zero_points.astype(np.int16), factors.astype(np.int16)]
    task.operands[BIAS] = np.hstack([part.reshape(-1, 4).view(np.uint8) for part in parts])
    task.raw({0x4040: 0x148, 0x4048: 0x401, 0x4010: 0x40, 0x4050: task.registers[0x4050] ^ 3})
    return task.raw({0x501C: 0xE, 0x5020: BIAS, 0x5024: len(bias) - 1})


def with_tensor(task, y, multiply=False):
    pitch = surface(*y.shape[1:]) * 8
    task.operands[OPERAND] = cube(y)
    task.raw({0x4070: 0x100002C4 if multiply else 0x100002D0, 0x5038: OPERAND, 0x503C: pitch - 8})
    task.raw({0x5034: 0x40000000 | 4 * (y.dtype == np.float16), 0x5040: pitch})
    return task.raw({0x504C: pitch - y[0].size * 8})


def doubling(x):
    """Nearest neighbour, of one int8 surface, which is read as four int16."""
    _, height, width = x.shape
    task = copy(x).raw({0x4010: 0x04000000, 0x5044: 0xC001, 0x5048: 0x1249, 0x5014: 3})
    task.shape = (8, 2 * height, 2 * width)
    task.raw({0x4030: 2 * width - 1, 0x4038: 2 * width * 0x10001, 0x4050: 0x126})
    return task.raw({0x4024: width * 16, 0x40C0: width * height * 32})


def set_ppu(task, source, shape, window, stride, pad):
    (c, h, w), (channels, oh, ow), real = source, shape, task.out == np.float16
    task.raw({0x600C: w - 1, 0x6010: h - 1, 0x6014: c - 1, 0x6018: ow - 1, 0x601C: oh - 1})
    task.raw({0x6020: channels - 1, 0x6034: (window - 1) * 0x101 | (stride - 1) * 0x110000})
    return task.raw(
        {0x6040: pad * 0x1111, 0x6070: OUTPUT, 0x607C: surface(oh, ow) * 8, 0x6084: 2 * real}
    )


def pooling(x, window, stride, pad=0, average_pad=None):
    """A maximum, or an int8 average whose padding has that value."""
    channels, height, width = x.shape
    sizes = [(size + 2 * pad - window) // stride + 1 for size in (height, width)]
    task = start(0x60, x, (channels, *sizes))
    set_ppu(task, x.shape, task.shape, window, stride, pad).raw({0x6024: 0x11})
    task.raw({0x700C: width - 1, 0x7010: height - 1, 0x7014: channels - 1, 0x7018: 1})
    task.raw({0x701C: FEATURES, 0x7024: width * 8, 0x7028: surface(height, width) * 8})
    if average_pad is not None:
        task.raw({0x6024: 0x10, 0x6038: 65536 // window, 0x603C: 65536 // window})
        task.raw({0x6044 + 4 * i: average_pad * (i + 1) & 0x7FFFF for i in range(4)})
    return task.raw({0x7030: 2 * (x.dtype == np.float16)})


def int8(*shape):
    return values(np.int8, *shape)


def plain(size=8):
    return convolution(int8(16, size, size), int8(32, 16, 1, 1))


def biased():
    return with_operands(plain(), int8(32), int8(32), np.full(32, 16))


def residual(task):
    return with_tensor(task, int8(*task.shape))


def depthwise(channels=32):
    return convolution(int8(channels, 7, 7), int8(channels, 3, 3))


def pool(size=9):
    return pooling(int8(8, size, size), 3, 2, 1)


# By lint rule: what the model says, a task that breaks the rule, and the nearest that keeps it.
HAZARDS = {
    "operand-length": ("wrong", lambda: biased().raw({0x5024: 15}), biased),
    "residual-notch": (
        "wrong",
        lambda: residual(plain(7)).raw({0x504C: 0}),
        lambda: residual(plain(7)),
    ),
    "depthwise-residual": ("wrong", lambda: residual(depthwise()), depthwise),
    "depthwise-group": ("wrong", lambda: depthwise(16), depthwise),
    "unpool-height": (
        "hang",
        lambda: doubling(int8(8, 4, 6)).raw({0x4034: 7}),
        lambda: doubling(int8(8, 4, 6)),
    ),
    "pool-starves": ("hang", lambda: pool().raw({0x6040: 0x11}), pool),
    "pool-surplus": ("wrong", lambda: pooling(int8(8, 10, 10), 3, 2), lambda: pool(10)),
    "cbuf-overflow": ("wrong", lambda: plain(48), lambda: plain(44)),
    "feature-grains": (None, lambda: plain(7).raw({0x1010: 0x20}), lambda: plain(7)),
    "surface-alignment": (None, lambda: plain(7).raw({0x1080: 49}), lambda: plain(7)),
    "fetch-flag": (None, lambda: plain().raw({0x1078: 0x71C07}), plain),
}
