"""Programs for the recorder's tests to trace: recorder_guest.py SCENARIO WORDS [ARGUMENT]...

Each multiplication prints its A, B and C, so that a test can look for them in the capture."""

import ctypes
import errno
import fcntl
import json
import mmap
import os
import random
import resource
import select
import signal
import struct
import subprocess
import sys
import time

ACTION, SUBMIT, CREATE, MAP, DESTROY, SYNC = range(6)
PC, NONBLOCK, PINGPONG, FENCE_OUT = 1, 2, 4, 0x10
CACHED, RECORDS = 0x403, 0x40B
libc = ctypes.CDLL(None, use_errno=True)
libc.mmap64.restype = ctypes.c_void_p
rng = random.Random(1)


def ioctl(fd, number, layout, *values, kind="d", direction=3, size=None):
    argument = bytearray(struct.pack("<" + layout, *values))
    size = size or len(argument)
    sent = argument[:size]
    fcntl.ioctl(fd, direction << 30 | size << 16 | ord(kind) << 8 | number, sent)
    return struct.unpack("<" + layout, sent + argument[size:])


class Buffer:
    def __init__(self, npu, handle, size, address, obj=0, dmabuf=None):
        self.npu, self.handle, self.size, self.address = npu, handle, size, address
        self.obj, self.dmabuf, self.start, self.cached = obj, dmabuf, None, True

    def map(self, fd, offset):
        arguments = (
            None,
            ctypes.c_size_t(self.size),
            3,
            mmap.MAP_SHARED,
            fd,
            ctypes.c_int64(offset),
        )
        self.start = libc.mmap64(*arguments)
        return self

    def unmap(self, skip=0):
        libc.munmap(ctypes.c_void_p(self.start + skip), ctypes.c_size_t(self.size - skip))

    def write(self, data, at=0, sync=True):
        ctypes.memmove(self.start + at, data, len(data))
        if sync:
            self.npu.sync(self, 1, at, len(data))

    def read(self, size, at=0):
        self.npu.sync(self, 2, at, size)
        return ctypes.string_at(self.start + at, size)


class Rknpu:
    def __init__(self, path="/dev/dri/card1", revision="C", fd=None):
        self.fd = os.open(path, os.O_RDWR) if fd is None else fd
        self.revision, self.misc, self.domain = revision, path == "/dev/rknpu", 0

    def call(self, number, layout, *values, size=None):
        kind, base = ("r", 0) if self.misc else ("d", 0x40)
        return ioctl(self.fd, base + number, layout, *values, kind=kind, size=size)

    def describe(self, handle, flags, size):
        length = {"A": 32, "B": 40, "C": 48}[self.revision]
        values = (handle, flags, size, 0, 0, 0, self.domain, 0)
        handle, _, size, obj, address, *_ = self.call(CREATE, "IIQQQQiI", *values, size=length)
        return Buffer(self, handle, size, address, obj)

    def create(self, size=4096, flags=CACHED, mapped=True):
        buffer = self.describe(0, flags & ~self.misc, size)  # /dev/rknpu has no scattered pages
        buffer.cached = bool(flags & 2)
        if self.misc:
            return buffer.map(buffer.handle, 0)
        return (
            buffer.map(self.fd, self.call(MAP, "IIQ", buffer.handle, 0, 0)[2]) if mapped else buffer
        )

    def from_heap(self, size=4096):
        heap = os.open("/dev/dma_heap/system", os.O_RDWR)
        dmabuf = ioctl(heap, 0, "QIIQ", size, 0, os.O_RDWR, 0, kind="H")[1]
        os.close(heap)
        handle = dmabuf if self.misc else ioctl(self.fd, 0x2E, "IIi", 0, 0, dmabuf)[0]
        buffer = self.describe(handle, 0, size)
        buffer.dmabuf = dmabuf
        return buffer.map(dmabuf, 0)

    def destroy(self, buffer):
        size = 8 if self.revision == "A" else 16
        self.call(DESTROY, "IIQ", buffer.handle, 0, buffer.obj, size=size)

    def sync(self, buffer, direction, offset, size):
        if buffer.dmabuf is not None:
            for flags in (2, 6) if direction == 1 else (1, 5):
                ioctl(buffer.dmabuf, 0, "Q", flags, kind="b", direction=1)
        elif buffer.cached:
            self.call(SYNC, "IIQQQ", direction, 0, buffer.obj, offset, size)

    def submit(self, records, flags=0, mask=1, slots=((0, 1),) * 3, base=0):
        head = (PC | PINGPONG | flags, 6000, 0, 1, 0, 0, records.obj)
        if self.revision == "A":
            return self.call(SUBMIT, "5IiQQQQIi", *head, 0, 0, 0, 0, -1)[-1]
        ranges = [number for slot in (*slots, *[(0, 0)] * 5)[:5] for number in slot]
        return self.call(
            SUBMIT, "5IiQIIQqIi10I", *head, self.domain, 0, base, 0, mask, -1, *ranges
        )[12]

    def run(self, gemm, **options):
        gemm.records.write(gemm.record())
        return self.submit(gemm.records, **options)


class Rocket:
    def __init__(self):
        self.fd = os.open("/dev/accel/accel0", os.O_RDWR)
        self.create()

    def create(self, size=4096, flags=0):
        _, handle, address, offset = ioctl(self.fd, 0x40, "IIQQ", size, 0, 0, 0)
        return Buffer(self, handle, size, address).map(self.fd, offset)

    def sync(self, buffer, direction, offset, size):
        if direction == 1:
            ioctl(self.fd, 0x43, "II", buffer.handle, 0, direction=1)
        else:
            deadline = time.monotonic_ns() + 10**10
            ioctl(self.fd, 0x42, "IIq", buffer.handle, 0, deadline, direction=1)

    def run(self, *gemms):
        arrays = []

        def pointer(layout, *values):
            arrays.append(ctypes.create_string_buffer(struct.pack("<" + layout, *values)))
            return ctypes.addressof(arrays[-1])

        jobs = []
        for gemm in gemms:
            jobs.append(pointer("II", gemm.code.address, len(WORDS)))
            jobs.append(pointer("3I", gemm.a.handle, gemm.b.handle, gemm.code.handle))
            jobs += [pointer("I", gemm.c.handle), 1, 8, 3, 1]
        array = pointer("3Q4I" * len(gemms), *jobs)
        ioctl(self.fd, 0x41, "QIIQ", array, len(gemms), 40, 0, direction=1)


class Gemm:
    def __init__(self, npu, base=0, **given):
        self.npu, self.records, self.code = npu, npu.create(flags=RECORDS), npu.create()
        self.a, self.b, self.c = (given.get(name) or npu.create() for name in "abc")
        places = {0x1070: self.a, 0x1110: self.b, 0x4020: self.c}
        words = [
            w & ~(0xFFFFFFFF << 16) | places[w & 0xFFFF].address - base << 16
            if w & 0xFFFF in places
            else w
            for w in WORDS
        ]
        self.code.write(struct.pack(f"<{len(words)}Q", *words))

    def record(self):
        return struct.pack(
            "<8IQ", 0, 7, 0xD, 0x300, 0x1FFFF, 0, len(WORDS) - 4, 0, self.code.address
        )

    def fill(self, sync=True):
        self.inputs = rng.randbytes(128), rng.randbytes(1024)
        self.a.write(self.inputs[0])
        self.b.write(self.inputs[1], sync=sync)

    def report(self):
        print(json.dumps([data.hex() for data in (*self.inputs, self.c.read(512))]), flush=True)

    def once(self, sync=True, **options):
        self.fill(sync)
        self.npu.run(self, **options)
        self.report()


def fails(error, function, *arguments, **options):
    try:
        function(*arguments, **options)
    except OSError as failure:
        assert failure.errno == error, failure
    else:
        raise AssertionError("the call succeeded")


def repeat(count="2", path="/dev/dri/card1", revision="C"):
    gemm = Gemm(Rknpu(path, revision))
    for _ in range(int(count)):
        gemm.once()


def imports(path):
    npu = Rknpu(path)
    gemm = Gemm(npu, a=npu.from_heap(), b=npu.from_heap(), c=npu.from_heap())
    gemm.once()
    gemm.once()
    npu.destroy(gemm.a)


def imports_into_a_domain():
    npu = Rknpu()
    npu.domain = 15
    npu.call(ACTION, "II", 25, 15)
    Gemm(npu, a=npu.from_heap()).once()


def rocket():
    for npu in Rocket(), Rocket():
        first, second = Gemm(npu), Gemm(npu)
        first.fill()
        second.fill()
        npu.run(first, second)
        first.report()
        second.report()
        first.once()


def all_domains():
    npu = Rknpu()
    for npu.domain in range(16):
        Gemm(npu).once()


def based():
    Gemm(Rknpu(), base=0x10000000).once(base=0x10000000)


def fences():
    gemm = Gemm(Rknpu())
    for _ in range(3):
        gemm.fill()
        fence = gemm.npu.run(gemm, flags=NONBLOCK | FENCE_OUT)
        waiting = select.poll()
        waiting.register(fence, select.POLLIN)
        waiting.poll()
        gemm.report()
        gemm.c.write(bytes(512))
        os.close(fence)


def no_fences():
    gemm = Gemm(Rknpu())
    for _ in range(3):
        gemm.fill()
        gemm.npu.run(gemm, flags=NONBLOCK)
        time.sleep(0.05)
        gemm.report()


def descriptors():
    """The same open file under every kind of copy, the first made before any request."""
    original = os.open("/dev/dri/card1", os.O_RDWR)
    spare, npu = libc.dup(original), Rknpu(fd=original)
    gemm = Gemm(npu)
    copies = (
        lambda fd: spare,
        os.dup,
        lambda fd: os.dup2(fd, 50),
        lambda fd: os.dup2(fd, 51, False),
    )
    for copy in copies:
        npu.fd, old = copy(npu.fd), npu.fd
        os.close(old)
        gemm.once()


def closes_everything():
    gemm = Gemm(Rknpu())
    gemm.once()
    for fd in range(890, 910):
        libc.close(fd)
    gemm.once()
    libc.closefrom(800)
    os.closerange(800, 5000)
    for fd in range(900, 904):
        os.dup2(2, fd)
    gemm.once()


def unmapped():
    """B outlives its handle in a dma-buf, A loses half its mapping, and the regcmd its access."""
    npu = Rknpu()
    gemm = Gemm(npu, a=npu.create(8192))
    gemm.fill()
    exported = ioctl(npu.fd, 0x2D, "IIi", gemm.b.handle, os.O_RDWR, -1)[2]
    gemm.b.unmap()
    npu.destroy(gemm.b)
    gemm.a.unmap(skip=4096)
    libc.mprotect(ctypes.c_void_p(gemm.code.start), 4096, 0)
    npu.run(gemm)
    gemm.report()
    os.close(exported)


def shared():
    """A and B come from another open file, by dma-buf and by name, and outlive it."""
    maker, npu = Rknpu(), Rknpu()
    a, b = maker.create(mapped=False), maker.create(mapped=False)
    dmabuf = ioctl(maker.fd, 0x2D, "IIi", a.handle, os.O_RDWR, -1)[2]
    name = ioctl(maker.fd, 0x0A, "II", b.handle, 0)[1]
    a = npu.describe(ioctl(npu.fd, 0x2E, "IIi", 0, 0, dmabuf)[0], 0, 4096).map(dmabuf, 0)
    b = npu.describe(ioctl(npu.fd, 0x0B, "IIQ", name, 0, 0)[1], 0, 4096)
    b.map(npu.fd, npu.call(MAP, "IIQ", b.handle, 0, 0)[2])
    os.close(maker.fd)
    os.close(dmabuf)
    Gemm(npu, a=a, b=b).once()


def spawns():
    """The child of a vfork closes and copies descriptors in its parent's memory."""
    gemm = Gemm(Rknpu())
    gemm.once()
    subprocess.run(["true"], stdin=gemm.npu.fd, check=True)
    gemm.once()


def lookalike():
    """A constant of the task points into a buffer that holds writes which are not yet synced."""
    npu = Rknpu()
    later = Gemm(npu)
    later.fill(sync=False)
    WORDS.insert(1, 0x1001 << 48 | later.b.address << 16 | 0x4044)
    Gemm(npu).once()
    assert ctypes.string_at(later.b.start, 1024) == later.inputs[1]


def never_waits():
    gemm = Gemm(Rknpu())
    gemm.fill()
    for _ in range(3):
        gemm.npu.run(gemm, flags=NONBLOCK)


def never_mapped():
    npu = Rknpu()
    gemm = Gemm(npu, c=npu.create(mapped=False))
    gemm.fill()
    npu.run(gemm)
    gemm.c.map(npu.fd, npu.call(MAP, "IIQ", gemm.c.handle, 0, 0)[2])
    gemm.report()


def cores():
    gemm = Gemm(Rknpu())
    gemm.records.write(gemm.record() * 8)
    slots = ((0, 1), (2, 1), (4, 1), (5, 1), (7, 1))
    for mask in 0, 2, 3, 7:
        gemm.npu.submit(gemm.records, mask=mask, slots=slots)


def faults():
    gemm = Gemm(npu := Rknpu())
    fails(errno.EINVAL, npu.call, 0x20, "Q", 0x1122334455667788)
    assert libc.ioctl(npu.fd, ctypes.c_ulong(0xC0686441), ctypes.c_void_p(8)) == -1
    assert ctypes.get_errno() == errno.EFAULT
    fails(errno.EINVAL, npu.submit, Buffer(npu, 0, 0, 0, obj=0x1234))
    fails(errno.EINVAL, npu.submit, gemm.records, slots=((100, 5),))
    fails(errno.ETIMEDOUT, npu.submit, gemm.records)
    fails(errno.EINVAL, npu.destroy, Buffer(npu, 99, 0, 0))
    npu.call(ACTION, "II", 6, 0)
    ctypes.set_errno(77)
    assert libc.ioctl(npu.fd, ctypes.c_ulong(0xC0086440), ctypes.create_string_buffer(8)) == 0
    assert ctypes.get_errno() == 77
    gemm.once()


def other_driver():
    """The NPU's descriptor is closed where no hook sees it, and the display gets its number."""
    npu = Rknpu()
    npu.call(ACTION, "II", 0, 0)
    libc.fdopen.restype = ctypes.c_void_p
    libc.fclose(ctypes.c_void_p(libc.fdopen(npu.fd, b"r")))
    assert os.open("/dev/dri/card0", os.O_RDWR) == npu.fd
    fails(errno.EINVAL, npu.create)


def execs():
    gemm = Gemm(Rknpu())
    gemm.once()
    fails(errno.ENOENT, os.execv, "/nonexistent", ["x"])
    gemm.once()
    os.set_inheritable(gemm.npu.fd, True)
    again = [sys.executable, __file__, "after_exec", sys.argv[2], gemm.npu.fd, gemm.records.obj]
    os.execv(sys.executable, list(map(str, again)))


def after_exec(fd, records):
    npu = Rknpu(fd=int(fd))
    npu.submit(Buffer(npu, 0, 0, 0, obj=int(records)))


def large_weights(sync):
    """8 MiB of B, of which only the start changes after the first job."""
    npu = Rknpu()
    gemm = Gemm(npu, b=npu.create(8 << 20))
    gemm.b.write(rng.randbytes(1 << 20) * 8)
    gemm.once()
    for _ in range(20):
        gemm.once(sync=sync == "synced")


def small_unsynced():
    gemm = Gemm(Rknpu())
    gemm.once()
    gemm.once(sync=False)


def hangs():
    """With the device stopped, the submit call cannot return."""
    gemm = Gemm(Rknpu())
    gemm.fill()
    gemm.records.write(gemm.record())
    os.kill(os.getppid(), signal.SIGSTOP)
    time.sleep(0.1)
    print(os.getpid(), flush=True)
    gemm.npu.submit(gemm.records)


def limited():
    resource.setrlimit(resource.RLIMIT_FSIZE, (60000, 60000))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    repeat(40)


if __name__ == "__main__":
    with open(sys.argv[2], "rb") as file:
        WORDS = [word for (word,) in struct.iter_unpack("<Q", file.read())]
    globals()[sys.argv[1]](*sys.argv[3:])
