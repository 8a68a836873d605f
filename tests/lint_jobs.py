"""Small captures for the tests of lint, explain, fuzz and minimize, built without rkre."""

import copy

import npu_tasks
import numpy as np
from npu_bare import align
from npu_tasks import REGCMD, Task, word, write
from support import read_lines, write_lines

RECORDS = 0x7000000
SPACING = 0x2400  # between regcmds; a LUT load fits


class Job:
    """One submit. It takes the place of the NPU for the builders of npu_tasks."""

    def __init__(self):
        self.sizes = {}
        self.tasks = []
        self.header = {"rkre": 1, "soc": "rk3588", "driver": "rknpu", "unknown": ["syncs"]}
        self.submit = {}
        self.records = {}  # members of a task's line, by its position
        self.trailers = {}  # words in place of its trailer
        self.flags = {RECORDS: 0x40B}
        self.before, self.after = [], []

    def clear(self):
        pass

    def map(self, address, size):
        self.sizes[address] = max(size, self.sizes.get(address, 0))

    def put(self, address, data):
        self.map(address, align(data.nbytes, 4096))

    @property
    def task(self):
        return self.tasks[-1]

    def set(self, **fields):
        self.task.set(**fields)
        return self

    def raw(self, registers):
        self.task.raw(registers)
        return self

    def also(self, *writes):
        self.task.extra += [write(*item) for item in writes]
        return self

    def enable(self, bitmap):
        self.task.enable = bitmap
        return self

    def again(self, count=1):
        self.tasks += [copy.deepcopy(self.task) for _ in range(count)]
        return self

    def delta(self):
        """A task that only moves the output, and so inherits all else."""
        self.tasks.append(Task(self.task.enable).raw({0x4004: 0xE, 0x5004: 0xE}))
        return self.set(DPU__DST_BASE_ADDR=npu_tasks.OUTPUT)

    def change(self, **members):
        """Updates `header`, `submit`, `records` and the like."""
        for name, value in members.items():
            current = getattr(self, name)
            setattr(self, name, current | value if isinstance(value, dict) else value)
        return self

    def buffer_id(self, address):
        return sorted({*self.sizes, REGCMD, RECORDS}).index(address) + 1

    def task_line(self, index):
        task = self.tasks[index]
        trailer = [0, write(0x14, 0), word(0x41, 0, 0), word(0x81, 8, task.enable)]
        if index + 1 < len(self.tasks) and self.header.get("driver") != "rocket":
            amount = (len(self.tasks[index + 1].body()) + 3) // 2
            trailer[:2] = write(0x10, REGCMD + (index + 1) * SPACING), write(0x14, amount)
        trailer = [self.trailers.get((index, i), usual) for i, usual in enumerate(trailer)]
        return {
            "event": "task",
            "index": index,
            "enable_mask": task.enable,
            "int_mask": 0xC00 if task.enable & 0x20 else 0x300,
            "amount": len(task.body()),
            "address": hex(REGCMD + index * SPACING),
            "words": " ".join(f"{w:016x}" for w in task.body() + trailer),
        } | self.records.get(index, {})

    def lines(self):
        count = len(self.tasks)
        own = {REGCMD: align(count * SPACING, 4096), RECORDS: align(count * 40, 4096)}
        buffers = [
            {"event": "buffer", "id": number, "address": hex(address), "size": size}
            | {"flags": self.flags.get(address, 0x401)}
            for number, (address, size) in enumerate(sorted((self.sizes | own).items()), 1)
        ]
        submit = {"event": "submit", "id": 0, "flags": 5, "timeout": 6000, "core_mask": 1}
        submit |= {"task_number": count, "tasks": count, "task_buffer": len(buffers)}
        submit |= {"slots": [[0, count]] + [[0, 0]] * 4} | self.submit
        tasks = [self.task_line(index) for index in range(count)]
        return [self.header, *buffers, *self.before, submit, *tasks, *self.after, {"event": "end"}]

    def save(self, path):
        return write_lines(path, self.lines())


def _job(build):
    job = Job()
    job.tasks.append(build(job))
    # What the builders leave at its reset value, a job must not rely on.
    zeros = [0x1060, 0x1100, 0x5048, 0x504C] if job.task.enable & 0x08 else []
    job.task.registers = dict.fromkeys(zeros, 0) | job.task.registers
    return job


def gemm(m=4, k=32, n=32, dtype="int8", out=None):
    a, b = np.ones((m, k), int), np.ones((n, k), int)
    return _job(lambda job: npu_tasks.gemm(job, a, b, dtype, out))


def convolution(dtype="int8", out=None, depthwise=False, **options):
    x = np.ones((64, 9, 11), int)
    w = np.ones((64, 3, 3) if depthwise else (32, 64, 3, 3), int)
    return _job(lambda job: npu_tasks.convolution(job, x, w, dtype, out, **options))


def residual():
    job = convolution("fp16", "fp16")
    npu_tasks.add_residual(job, job.task, np.ones(job.task.shape), "fp16")
    return job


def elementwise(dtype="fp16", shape=(16, 3, 5), two=True, out=None):
    x = np.ones(shape)
    return _job(lambda job: npu_tasks.elementwise(job, x, dtype, out, x if two else None))


def lut_load(entries=range(1, 514)):
    return elementwise(two=False).also((0x4100, 0x20000), *((0x4104, e) for e in entries))


def pooling(dtype="fp16", method="mean", window=2, side=8):
    x = np.ones((16, side, side))
    with np.errstate(over="ignore"):  # the reciprocal of a window of 1
        return _job(lambda job: npu_tasks.pooling(job, x, dtype, method, window, 2, 0))


def edit_capture(source, target, edit):
    """Copies a capture, with `edit(task line, its words)` applied to every task."""
    lines = read_lines(source)
    for line in lines:
        if line.get("event") == "task":
            words = [int(w, 16) for w in line["words"].split()]
            edit(line, words)
            line["amount"] += len(words) - len(line["words"].split())
            line["words"] = " ".join(f"{w:016x}" for w in words)
    return write_lines(target, lines)


def set_field(words, name, stored):
    register, field = npu_tasks.FIELDS[name]
    ends = [int(bit) + 16 for bit in field["bits"].split(":")]
    mask = (1 << ends[0] + 1) - (1 << ends[-1])
    for i, old in enumerate(words):
        if old & 0xFFFF == int(register["offset"], 16):
            words[i] = old & ~mask | stored << ends[-1] & mask


def plant(source, target, *faults):
    """Each fault is a task's index, a field's full name and the number to store in it."""

    def edit(line, words):
        for task, name, stored in faults:
            if line["index"] == task:
                set_field(words, name, stored)

    return edit_capture(source, target, edit)
