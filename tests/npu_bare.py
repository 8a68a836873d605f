"""A bare software NPU for tests, and its data layouts written anew in numpy."""

import mmap
import os
import subprocess
from typing import NamedTuple

import numpy as np
import pytest
from support import BUILD

MEMORY_BYTES = 1 << 32
PAGE = 4096
UNWRITTEN = 0xA5
# Per type: lanes of an atom, kernels of a group, channels of a run.
GROUPS = {
    "rk3588": {
        "int4": (32, 64, 32),
        "int8": (16, 32, 32),
        "int16": (8, 16, 32),
        "fp16": (8, 16, 32),
        "bf16": (8, 16, 32),
        "tf32": (4, 16, 16),
    },
    "rk3568": {"int8": (8, 16, 32), "fp16": (4, 8, 16)},
}


class Outcome(NamedTuple):
    end: str
    counter: int
    status: int
    reason: str
    assumed: frozenset = frozenset()


class Npu:
    """One model in a process of its own, whose memory we share."""

    def __init__(self, soc="rk3588", threads=0, max_work=0):
        self.scale = 1 if soc == "rk3568" else 2
        fd = os.memfd_create("npu")
        os.ftruncate(fd, MEMORY_BYTES)
        self.memory = np.frombuffer(mmap.mmap(fd, MEMORY_BYTES), np.uint8)
        command = [BUILD / "tests/tools/model_kick", soc, f"/proc/self/fd/{fd}", threads, max_work]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(list(map(str, command)), text=True, pass_fds=[fd], **pipes)
        os.close(fd)
        self.clear()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()
        assert self.process.returncode == 0

    def clear(self):
        """Resets the cores and drops every buffer."""
        self.process.stdin.write("unmap\nreset\n")
        self.buffers = {}
        self.used = 0

    def map(self, address, size, data=None):
        """A buffer that starts with `data`. Returns its bytes."""
        view = self.memory[self.used : self.used + size]
        view[:] = UNWRITTEN
        if data is not None:
            data = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
            view[: data.size] = data
        self.process.stdin.write(f"map {address} {size} {self.used}\n")
        self.used += align(size, PAGE)
        self.buffers[address] = view
        return view

    def put(self, address, data):
        return self.map(address, align(data.nbytes, PAGE), data)

    def amount(self, words):
        """The PC's amount for so many words, trailer included."""
        return (words + self.scale - 1) // self.scale - 1

    def kick(self, address, words, tasks=1, core=0, base=0, pingpong=False):
        line = f"kick {core} {address} {self.amount(words)} {tasks} {base} {int(pingpong)}\n"
        self.process.stdin.write(line)
        self.process.stdin.flush()
        answer = self.process.stdout.readline().rstrip("\n")
        end, counter, status, assumed, reason = answer.split(" ", 4)
        return Outcome(end, int(counter), int(status), reason, frozenset(assumed.split(",")) - {""})


def align(value, unit):
    return -(-value // unit) * unit


def nibbles(values):
    """int4, with the even element in the low half of a byte."""
    flat = values.astype(np.uint8).reshape(-1) & 15
    return flat[0::2] | flat[1::2] << 4


def to_cube(tensor, lanes):
    """[channel, y, x] as [surface, y, x, lane]."""
    channels, height, width = tensor.shape
    return tensor.reshape(channels // lanes, lanes, height, width).transpose(0, 2, 3, 1).copy()


def from_cube(data, dtype, shape):
    """The reverse of to_cube, from bytes."""
    channels, height, width = shape
    lanes = 16 // np.dtype(dtype).itemsize
    cube = data.view(dtype)[: channels * height * width].reshape(-1, height, width, lanes)
    return cube.transpose(0, 3, 1, 2).reshape(shape)


def to_weights(kernels, group, run):
    """[kernel, channel, y, x] as the CNA reads it."""
    count, channels, height, width = kernels.shape
    blocks = kernels.reshape(count // group, group, channels // run, run, height, width)
    return blocks.transpose(0, 2, 4, 5, 1, 3).copy()


@pytest.fixture(name="npu", scope="module")
def npu_fixture():
    with Npu() as npu:
        yield npu
