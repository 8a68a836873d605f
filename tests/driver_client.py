"""A client of the kernel interfaces, for scripts that run under `rkre run`.

Request numbers and layouts are written out here, not taken from the product's headers.
"""

import ctypes
import errno
import json
import mmap
import os
import struct
from pathlib import Path
from types import SimpleNamespace

libc = ctypes.CDLL(None, use_errno=True)

CREATE = "I:handle I:flags Q:size Q:obj Q:dma"
SUBMIT = "I:flags I:timeout I:start I:number I:counter i:priority Q:tasks"
REQUESTS = {
    "action": (0xC0086440, "I:code I:value"),
    "submit": (
        0xC0686441,
        SUBMIT + " I:domain I:_ Q:base q:elapsed I:core_mask i:fence 40s:slots",
    ),
    "submit_a": (0xC0406441, SUBMIT + " Q:_ Q:user Q:sequence I:core i:fence"),
    "create": (0xC0306442, CREATE + " Q:sram i:domain I:core_mask"),
    "create_b": (0xC0286442, CREATE + " Q:sram"),
    "create_a": (0xC0206442, CREATE),
    "map": (0xC0106443, "I:handle I:_ Q:offset"),
    "destroy": (0xC0106444, "I:handle I:_ Q:obj"),
    "destroy_a": (0xC0086444, "I:handle I:_"),
    "sync": (0xC0206445, "I:flags I:_ Q:obj Q:offset Q:size"),
    "version": (
        0xC0406400,
        "i:major i:minor i:patch i:_ Q:name_len Q:name Q:date_len Q:date Q:desc_len Q:desc",
    ),
    "unique": (0xC0106401, "Q:length Q:text"),
    "close": (0x40086409, "I:handle I:_"),
    "flink": (0xC008640A, "I:handle I:name"),
    "open": (0xC010640B, "I:name I:handle Q:size"),
    "export": (0xC00C642D, "I:handle I:flags i:fd"),
    "import": (0xC00C642E, "I:handle I:flags i:fd"),
    "heap": (0xC0184800, "Q:size i:fd I:flags Q:heap_flags"),
    "dmabuf_sync": (0x40086200, "Q:flags"),
    "create_bo": (0xC0186440, "I:size I:handle Q:dma Q:offset"),
    "jobs": (0x40186441, "Q:jobs I:count I:size Q:reserved"),
    "prep_bo": (0x40106442, "I:handle I:reserved q:timeout"),
    "fini_bo": (0x40086443, "I:handle I:reserved"),
    "prep_ranges": (0x40206444, "I:handle I:count Q:ranges q:timeout Q:reserved"),
    "fini_ranges": (0x40186445, "I:handle I:count Q:ranges Q:reserved"),
}


def raw_ioctl(fd, request, pointer):
    """The name of errno, or None."""
    result = libc.ioctl(fd, ctypes.c_ulong(request), ctypes.c_void_p(pointer))
    return errno.errorcode[ctypes.get_errno()] if result < 0 else None


def call(fd, request, /, error=None, misc=False, **members):
    """Makes an ioctl, checks how it ends, and gives its argument back."""
    number, layout = REQUESTS[request]
    if misc:
        number = number & 0xFFFF0000 | 0x7200 | number & 0x3F
    codes, names = zip(*(member.split(":") for member in layout.split()), strict=True)
    assert set(members) <= set(names), members
    shape = struct.Struct("<" + "".join(codes))
    values = [members.get(name, b"" if name == "slots" else 0) for name in names]
    argument = ctypes.create_string_buffer(shape.pack(*values), shape.size)
    outcome = raw_ioctl(fd, number, ctypes.addressof(argument))
    assert outcome == error, (request, members, outcome)
    return SimpleNamespace(**dict(zip(names, shape.unpack(argument.raw), strict=True)))


def card():
    return os.open("/dev/dri/card1", os.O_RDWR)


def slots(*ranges):
    return b"".join(struct.pack("<II", *each) for each in ranges)


def new_buffer(fd, size=4096, flags=0x403, request="create", **more):
    made = call(fd, request, size=size, flags=flags, **more)
    made.bytes = mmap.mmap(fd, size, offset=call(fd, "map", handle=made.handle).offset)
    made.sync = lambda way: call(fd, "sync", flags=way, obj=made.obj, size=size)
    return made


def new_bo(fd, size=4096):
    made = call(fd, "create_bo", size=size)
    made.bytes = mmap.mmap(fd, size, offset=made.offset)
    made.sync = lambda way: call(fd, "fini_bo" if way == 1 else "prep_bo", handle=made.handle)
    return made


def heap_buffer(size=4096):
    heap = os.open("/dev/dma_heap/system", os.O_RDWR)
    fd = call(heap, "heap", size=size, flags=os.O_RDWR | os.O_CLOEXEC).fd
    os.close(heap)
    made = SimpleNamespace(fd=fd, bytes=mmap.mmap(fd, size))
    made.sync = lambda way: call(fd, "dmabuf_sync", flags=7 if way == 1 else 3)
    return made


class Product:
    """int8 4x32x32 of ones and twos, from the one-task capture that $PROGRAM names."""

    def __init__(self, make, tasks=None):
        lines = map(json.loads, Path(os.environ["PROGRAM"]).read_text().splitlines())
        task = next(line for line in lines if line.get("event") == "task")
        self.words = [int(word, 16) for word in task["words"].split()]
        self.regcmd, self.a, self.b, self.c = make(), make(), make(), make()
        self.tasks = tasks
        self.a.bytes[:128] = b"\1" * 128
        self.b.bytes[:1024] = b"\2" * 1024
        for offset, buffer in ((0x1070, self.a), (0x1110, self.b), (0x4020, self.c)):
            self.set(offset, buffer.dma)
        self.record(0)

    def set(self, offset, value):
        for i, word in enumerate(self.words):
            if word & 0xFFFF == offset:
                self.words[i] = word & 0xFFFF00000000FFFF | value << 16
        self.regcmd.bytes[: 8 * len(self.words)] = struct.pack(f"<{len(self.words)}Q", *self.words)

    def record(self, index, int_mask=0x300):
        if self.tasks:
            amount = len(self.words) - 4
            values = (0, 0, 13, int_mask, 0x1FFFF, 0, amount, 0, self.regcmd.dma)
            struct.pack_into("<8IQ", self.tasks.bytes, 40 * index, *values)

    def int_status(self, index):
        return struct.unpack_from("<I", self.tasks.bytes, 40 * index + 20)[0]

    def sync(self, *left_out):
        for buffer in (self.regcmd, self.a, self.b, self.c):
            if buffer not in left_out:
                buffer.sync(1)

    def submit(self, fd, /, **changes):
        usual = {"flags": 5, "timeout": 6000, "number": 3, "tasks": self.tasks.obj, "fence": -1}
        return call(fd, "submit", **usual | {"slots": slots((0, 1), (0, 1), (0, 1))} | changes)

    def job(self, fd, /, error=None, outputs=None, count=None, tasks=None, size=40, flags=0):
        """Submits it to rocket."""
        task = (ctypes.c_uint32 * 2)(self.regcmd.dma, len(self.words) if count is None else count)
        reads = (ctypes.c_uint32 * 3)(self.regcmd.handle, self.a.handle, self.b.handle)
        writes = (ctypes.c_uint32 * 1)(outputs or self.c.handle)
        pointers = tasks or ctypes.addressof(task), *map(ctypes.addressof, (reads, writes))
        job = ctypes.create_string_buffer(struct.pack("<3Q5I4x", *pointers, 1, 8, 3, 1, flags))
        call(fd, "jobs", error, jobs=ctypes.addressof(job), count=1, size=size)

    def take(self, sync=True):
        """Whether C holds the product. Clears it for the next job."""
        if sync:
            self.c.sync(2)
        right = struct.unpack_from("<128i", self.c.bytes) == (64,) * 128
        if sync:
            self.c.bytes[:512] = bytes(512)
            self.c.sync(1)
        return right


def product(fd, **options):
    job = Product(lambda: new_buffer(fd, **options), new_buffer(fd, flags=0x40B, **options))
    job.sync()
    return job
