"""RK3588 tasks for the model's tests, written field by field and apart from the synthesizer."""

import json

import numpy as np
from npu_bare import GROUPS, align, from_cube, nibbles, to_cube, to_weights
from support import ROOT

REGCMD, FEATURES, WEIGHTS, OUTPUT, OPERAND, BIAS = (0x1000000 * i for i in range(1, 7))
CODES = {"int8": 0, "int16": 1, "fp16": 2, "bf16": 3, "int32": 4, "fp32": 5, "int4": 6, "tf32": 7}
NUMPY = {
    "int8": np.int8,
    "int16": np.int16,
    "int32": np.int32,
    "fp16": np.float16,
    "fp32": np.float32,
    "tf32": np.float32,
}
SUMS = {"int4": "int16", "int8": "int32", "int16": "int32"}
REGISTERS = json.loads((ROOT / "dict/rk3588/registers.json").read_text())["registers"]
FIELDS = {f"{r['name']}.{f['name']}": (r, f) for r in REGISTERS for f in r["fields"]}


def word(target, offset, value):
    return target << 48 | (value & 0xFFFFFFFF) << 16 | offset


def write(offset, value):
    return word(0x100 << (offset >> 12) | 1, offset, value)


class Task:
    """Register values, in the order of their first write."""

    def __init__(self, enable):
        self.enable = enable
        self.registers = {}
        self.extra = []

    def set(self, **quantities):
        """Fields by name; `BLOCK__FIELD` where several blocks share a name."""
        for key, quantity in quantities.items():
            block, _, name = key.rpartition("__")
            found = [
                (r, f)
                for r, f in FIELDS.values()
                if f["name"] == name and block in ("", r["block"], r["name"])
            ]
            assert len(found) == 1, (key, len(found))
            register, field = found[0]
            ends = [int(bit) for bit in field["bits"].split(":")]
            mask = (1 << ends[0] + 1) - (1 << ends[-1])
            stored = int(quantity) // field.get("scale", 1) - (field["kind"] == "minus-one")
            offset = int(register["offset"], 16)
            self.registers[offset] = (
                self.registers.get(offset, 0) & ~mask | stored << ends[-1] & mask
            )
        return self

    def raw(self, values):
        self.registers |= values
        return self

    def body(self):
        return [write(*item) for item in self.registers.items()] + self.extra


def link(npu, tasks):
    """Each task's words with its trailer, for tasks that lie a page of words apart."""
    streams = []
    for index, task in enumerate(tasks):
        trailer = [0, write(0x14, 0), word(0x41, 0, 0), word(0x81, 8, task.enable)]
        if index + 1 < len(tasks):
            amount = npu.amount(len(tasks[index + 1].body()) + 4)
            trailer[:2] = write(0x10, REGCMD + (index + 1) * 4096 * 8), write(0x14, amount)
        streams.append(task.body() + trailer)
    return streams


def run_words(npu, streams, words=None, **options):
    if REGCMD not in npu.buffers:
        npu.map(REGCMD, 8 * 4096 * 8)
    regcmd = npu.buffers[REGCMD].view(np.uint64)
    regcmd[:] = 0
    for index, stream in enumerate(streams):
        regcmd[index * 4096 : index * 4096 + len(stream)] = stream
    return npu.kick(REGCMD, words or len(streams[0]), len(streams), **options)


def run(npu, *tasks, **options):
    return run_words(npu, link(npu, tasks), **options)


def stored(values, dtype):
    if dtype == "int4":
        return nibbles(values)
    if dtype == "bf16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(NUMPY[dtype])


def lanes_of(dtype):
    return 16 // np.dtype(NUMPY[dtype]).itemsize


def set_output(npu, task, shape, dtype, out, group):
    """The DPU's part: every stage bypassed, and a native cube."""
    channels, height, width = shape
    atoms = max(group // lanes_of(out), 1)
    task.shape, task.out = shape, out
    npu.map(OUTPUT, align(channels * height * width * 4, 4096))
    task.raw({0x4004: 0xE, 0x5004: 0xE, 0x4040: 0x53, 0x4060: 0x53, 0x4070: 0x383, 0x4078: 1})
    code = CODES["fp32" if dtype == "tf32" else dtype]
    task.set(OUTPUT_MODE=2, OUT_PRECISION=CODES[out], OD_BYPASS=1)
    task.set(DPU__IN_PRECISION=code, DPU__PROC_PRECISION=code, DPU__DST_BASE_ADDR=OUTPUT)
    task.set(DPU__DST_SURF_STRIDE=width * height, SURF_ADD=atoms * width * height)
    task.set(DPU__WIDTH=width, DPU__HEIGHT=height, DPU__CHANNEL=channels, ORIG_CHANNEL=channels)
    task.set(WIDTH_WDMA=width, HEIGHT_WDMA=height, CHANNEL_WDMA=channels)
    task.set(SIZE_E_0=atoms, SIZE_E_1=atoms, SIZE_E_2=atoms, NOTCH_ADDR_0=0)
    task.set(OUT_CVT_SCALE=1, FP32TOFP16_EN=out == "fp16", OUT_CVT_SHIFT=0, OUT_CVT_OFFSET=0)
    task.set(DPU_RDMA__WIDTH=width, DPU_RDMA__HEIGHT=height, DPU_RDMA__CHANNEL=channels)
    task.set(ERDMA_DISABLE=1, MRDMA_DISABLE=1, BRDMA_DATA_USE=0, NRDMA_DATA_USE=0)


def convolution(npu, x, w, dtype, out=None, stride=(1, 1), pad=(0, 0), dilation=(1, 1)):
    """Loads x[channel, y, x] and w[kernel, channel, y, x]; w[channel, y, x] is depthwise."""
    lanes, group, run_length = GROUPS["rk3588"][dtype]
    depthwise = w.ndim == 3
    channels, height, width = x.shape
    kernels, (kernel_h, kernel_w) = len(w), w.shape[-2:]
    out_h, out_w = (
        (size + 2 * p - d * (k - 1) - 1) // s + 1
        for size, k, s, p, d in zip(x.shape[1:], w.shape[-2:], stride, pad, dilation, strict=True)
    )
    if depthwise:
        group *= 2
        packed = to_cube(w, group)
    else:
        packed = to_weights(w, group, run_length)
    npu.clear()
    npu.put(FEATURES, stored(to_cube(x, lanes), dtype))
    npu.put(WEIGHTS, stored(packed, dtype))

    pixel_bytes = channels * 16 // lanes
    entries = -(-width * pixel_bytes // 64)
    banks = -(-entries * 64 * height // 32768)
    kernel_bytes = pixel_bytes * kernel_h * kernel_w
    count, mode, code = (1, 3, CODES[dtype]) if depthwise else (kernels, 0, CODES[dtype])
    task = Task(0x1D).raw({0x104C: 0xB, 0x1184: 0})
    task.set(CNA__IN_PRECISION=code, CNA__PROC_PRECISION=code, CORE__PROC_PRECISION=code, QD_EN=1)
    task.set(CONV_Y_STRIDE=stride[0], CONV_X_STRIDE=stride[1])
    task.set(CNA__PAD_TOP=pad[0], CNA__PAD_LEFT=pad[1])
    task.set(ATROUS_Y_DILATION=dilation[0], ATROUS_X_DILATION=dilation[1])
    task.set(DATAIN_WIDTH=width, DATAIN_HEIGHT=height, DMA_WIDTH=width, DMA_HEIGHT=height)
    task.set(DATAIN_CHANNEL=channels, DATAIN_CHANNEL_REAL=channels, DMA_CHANNEL=channels)
    task.set(CNA__DATAOUT_WIDTH=out_w, DATAOUT_ATOMICS=out_w * out_h)
    task.set(WEIGHT_BYTES=kernel_bytes * count, WEIGHT_BYTES_PER_KERNEL=kernel_bytes)
    task.set(WEIGHT_WIDTH=kernel_w, WEIGHT_HEIGHT=kernel_h, WEIGHT_KERNELS=count)
    task.set(DATA_BANK=banks, WEIGHT_BANK=12 - banks, DATA_ENTRIES=entries)
    task.set(LINE_STRIDE=4 * width, SURF_STRIDE=width * (height - 4))
    task.set(FEATURE_BASE_ADDR=FEATURES, DECOMPRESS_ADDR0=WEIGHTS)
    task.set(CORE__DATAOUT_WIDTH=out_w, DATAOUT_HEIGHT=out_h, DATAOUT_CHANNEL=kernels)
    set_output(npu, task, (kernels, out_h, out_w), dtype, out or SUMS.get(dtype, "fp32"), group)
    task.set(CNA__CONV_MODE=mode, DPU__CONV_MODE=mode, DPU_RDMA__CONV_MODE=mode, DW_EN=depthwise)
    return task


def gemm(npu, a, b, dtype, out=None):
    """a[m, k] times b[n, k], with the rows of A as a column of pixels."""
    return convolution(npu, a.T[:, :, None], b[:, :, None, None], dtype, out)


def elementwise(npu, x, dtype, out=None, operand=None):
    """A DPU-only task that copies x, and reads `operand` for EW if there is one."""
    npu.clear()
    npu.put(FEATURES, stored(to_cube(x, lanes_of(dtype)), dtype))
    task = Task(0x18)
    set_output(npu, task, x.shape, dtype, out or dtype, lanes_of(dtype))
    task.set(DPU__FLYING_MODE=1, DPU_RDMA__FLYING_MODE=1, DPU_RDMA__SRC_BASE_ADDR=FEATURES)
    task.set(DPU_RDMA__IN_PRECISION=CODES[dtype], DPU_RDMA__PROC_PRECISION=CODES[dtype])
    task.set(MRDMA_DISABLE=0, MRDMA_FP16TOFP32_EN=dtype == "fp16")
    if operand is not None:
        add_operand(npu, task, operand, dtype)
    return task


def add_operand(npu, task, operand, dtype):
    """Makes EW add a cube from memory."""
    size = {16: 1, 8: 2, 4: 3}[lanes_of(dtype)]
    npu.put(OPERAND, stored(to_cube(operand, lanes_of(dtype)), dtype))
    task.raw({0x4070: 0x100202C0}).set(EDATA_SIZE=size, ERDMA_DATA_SIZE=size)
    task.set(ERDMA_DISABLE=0, ERDMA_DATA_MODE=1, EW_BASE_ADDR=OPERAND)
    task.set(EW_SURF_STRIDE=operand[0].size)


def add_residual(npu, task, operand, dtype):
    """The same after a convolution, where the two readers take alternate surfaces."""
    surface = operand[0].size
    add_operand(npu, task, operand, dtype)
    task.set(DPU_RDMA__COMB_USE=5, MRDMA_DISABLE=0, DPU_RDMA__SRC_BASE_ADDR=OPERAND)
    task.set(EW_BASE_ADDR=OPERAND + 16 * surface, SURF_NOTCH_ADDR=surface, EW_SURF_NOTCH=surface)


def pooling(npu, x, dtype, method, window, stride, pad):
    channels, height, width = x.shape
    out_h, out_w = ((size + 2 * pad - window) // stride + 1 for size in (height, width))
    npu.clear()
    npu.put(FEATURES, stored(to_cube(x, lanes_of(dtype)), dtype))
    npu.map(OUTPUT, align(x.size * 4, 4096))
    task = Task(0x60).raw({0x6004: 0xE, 0x7004: 0xE})
    task.shape, task.out = (channels, out_h, out_w), dtype
    for block in ("PPU", "PPU_RDMA"):
        sizes = {"WIDTH": width, "HEIGHT": height, "CHANNEL": channels}
        task.set(**{f"{block}__CUBE_IN_{name}": size for name, size in sizes.items()})
    task.set(CUBE_OUT_WIDTH=out_w, CUBE_OUT_HEIGHT=out_h, CUBE_OUT_CHANNEL=channels)
    task.set(PPU__FLYING_MODE=1, PPU__POOLING_METHOD=["mean", "max", "min"].index(method))
    task.set(PPU__KERNEL_WIDTH=window, PPU__KERNEL_HEIGHT=window)
    task.set(PPU__KERNEL_STRIDE_WIDTH=stride, PPU__KERNEL_STRIDE_HEIGHT=stride)
    task.set(PPU__PAD_LEFT=pad, PPU__PAD_TOP=pad, PAD_RIGHT=pad, PAD_BOTTOM=pad)
    reciprocal = half_bits(65536 / window) if dtype == "fp16" else 65536 // window
    task.set(RECIP_KERNEL_WIDTH=reciprocal, RECIP_KERNEL_HEIGHT=reciprocal)
    task.set(PPU__DST_BASE_ADDR=OUTPUT, PPU__DST_SURF_STRIDE=out_w * out_h)
    task.set(PPU__PROC_PRECISION=CODES[dtype], PPU_RDMA__IN_PRECISION=16 // lanes_of(dtype))
    task.set(
        PPU_RDMA__SRC_BASE_ADDR=FEATURES, SRC_LINE_STRIDE=width, SRC_SURF_STRIDE=width * height
    )
    return task


def half_bits(value):
    return int(np.float16(value).view(np.uint16))


def single_bits(value):
    return int(np.float32(value).view(np.uint32))


def output(npu, task):
    return from_cube(npu.buffers[OUTPUT], NUMPY[task.out], task.shape)


def result(npu, *tasks, **options):
    """The last task's output, from a job that must run with no remark."""
    outcome = run(npu, *tasks, **options)
    assert (outcome.end, outcome.reason) == ("done", "")
    return output(npu, tasks[-1])


def compress(npu, task):
    """Replaces the task's int8 weights by sixteen streams, in the mode that has no runs."""
    codes = ["00", "10", "111", "110", "011", "0101", "01001", "01000"]
    lengths, bias = [6, 7, 5, 4, 0, 3, 1, 2], 9
    buffer = npu.buffers[WEIGHTS]
    turns = (buffer[: task.registers[0x1030]] - np.uint8(bias)).view(np.int8).reshape(-1, 16, 4)
    streams = b""
    for index in range(16):
        bits = ""
        for value in turns[:, index].reshape(-1).tolist():
            magnitude = max(value, ~value)
            bits += codes[lengths.index(magnitude.bit_length())] + str(int(value < 0))
            bits += f"{magnitude:b}"[:0:-1]
        header = bytes([0, bias, 0, 0]) + nibbles(np.array(lengths)).tobytes() + bytes(8)
        stream = header + int(bits[::-1], 2).to_bytes(align(len(bits), 128) // 8, "little")
        task.set(**{f"DCOMP_AMOUNT{index}": len(stream) // 16 - 1})
        streams += stream.ljust(align(len(stream), 64), b"\0")
    buffer[: len(streams)] = np.frombuffer(streams, np.uint8)
    return task.set(DECOMP_CONTROL=1, DCOMP_REGNUM=0x55555555)
