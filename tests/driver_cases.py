"""Clients of the virtual driver. test_driver.py runs each under `rkre run`."""

import ctypes
import errno
import fcntl
import glob
import mmap
import os
import re
import resource
import select
import stat
import struct
import sys
import threading
from pathlib import Path

from driver_client import (
    Product,
    call,
    card,
    heap_buffer,
    libc,
    new_bo,
    new_buffer,
    product,
    raw_ioctl,
    slots,
)

NOBODY = 65534


def fails(code, function, *arguments):
    try:
        function(*arguments)
    except OSError as error:
        assert error.errno == code, (function, arguments, error)
    else:
        raise AssertionError((function, arguments))


def in_child(function):
    child = os.fork()
    if child == 0:
        try:
            function()
            os._exit(0)
        finally:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def driver_name(fd, room=32):
    name = ctypes.create_string_buffer(b"?" * 32)
    length = call(fd, "version", name=ctypes.addressof(name), name_len=room).name_len
    return name.raw[:length].decode()


def identity(soc, hw_version):
    fd = card()
    assert driver_name(fd) == "rknpu"
    assert driver_name(fd, room=2) == "rk???"
    assert driver_name(os.open("/dev/dri/card0", os.O_RDWR)) == "rockchip"
    assert call(fd, "action", code=0).value == int(hw_version, 0)
    assert f"rockchip,{soc}\0" in Path("/proc/device-tree/compatible").read_text()
    assert stat.S_ISCHR(os.fstat(fd).st_mode)
    assert os.fstat(fd).st_rdev == os.stat("/dev/dri/card1").st_rdev == os.makedev(226, 1)
    assert os.readlink(f"/proc/self/fd/{fd}") == "/dev/dri/card1"
    assert sorted(glob.glob("/dev/dri/render*")) == ["/dev/dri/renderD128", "/dev/dri/renderD129"]
    assert not os.path.exists("/dev/accel/accel0") and not os.path.exists("/dev/rknpu")
    assert os.environ["RKRE_VIRTUAL"] == "1"
    for code in (3, 5, 20, 21, 26):
        call(fd, "action", "EINVAL", code=code)
    call(fd, "action", None if soc == "rk3568" else "EINVAL", code=7)
    assert call(fd, "action", code=14, value=9).value == (9 if soc == "rk3588" else 0)
    assert raw_ioctl(fd, 0xC0086470, ctypes.addressof(ctypes.c_uint64())) == "EINVAL"
    assert raw_ioctl(fd, 0xC0086440, 0) == raw_ioctl(fd, 0xC0406400, 8192) == "EFAULT"


def libdrm_finds_it():
    drm = ctypes.CDLL("libdrm.so.2")
    drm.drmGetRenderDeviceNameFromFd.restype = ctypes.c_char_p
    fd = drm.drmOpen(b"rknpu", None)
    assert driver_name(fd) == "rknpu"
    assert drm.drmGetRenderDeviceNameFromFd(fd) == b"/dev/dri/renderD129"
    assert drm.drmGetDevices2(0, (ctypes.c_void_p * 8)(), 8) == 2


def board_log(path):
    """Makes the calls of a log that was taken on a board, and wants the board's answers."""
    fd, objects, checked = card(), {0: 0}, 0
    for result, kind, rest in re.findall(r"(?m)^(-?\d) struct_(\w+) (.*)", Path(path).read_text()):
        logged = {key: int(value, 16) for key, value in re.findall(r"(\w+):0x(\w+)'", rest)}
        error = "EINVAL" if result == "-1" else None
        get = logged.get
        if kind == "drm_version":
            got = call(fd, "version")
            answer = {"version_minor": got.minor, "version_patchlevel": got.patch}
            answer |= {key: getattr(got, key) for key in ("name_len", "date_len", "desc_len")}
        elif kind == "drm_unique":
            answer = {"unique_len": call(fd, "unique", length=7).length}
        elif kind == "rknpu_action":
            given = get("value") if get("flags") == 19 else 0
            answer = {"value": call(fd, "action", error, code=get("flags"), value=given).value}
        elif kind == "rknpu_mem_create":
            got = call(fd, "create_b", flags=get("flags"), size=get("size") - 100)
            objects[get("obj_addr")] = got.obj
            assert got.obj >> 48 == get("obj_addr") >> 48
            answer = {"handle": got.handle, "size": got.size, "dma_addr": got.dma}
        elif kind == "drm_gem_flink":
            answer = {"name": call(fd, "flink", handle=get("handle")).name}
        elif kind == "drm_prime_handle":
            answer = {"fd": call(fd, "export", handle=get("handle"), flags=get("flags")).fd}
        elif kind == "rknpu_mem_map":
            answer = {"offset": call(fd, "map", handle=get("handle")).offset}
        elif kind == "rknpu_mem_sync":
            place = {"obj": objects[get("obj_addr")], "size": get("size")}
            answer = {"flags": call(fd, "sync", error, flags=get("flags"), **place).flags}
        elif kind == "rknpu_mem_destroy":
            answer = {"handle": call(fd, "destroy", error, handle=get("handle")).handle}
        else:
            assert kind == "rknpu_submit"
            got = call(
                fd,
                "submit",
                **{key: get(key) for key in ("flags", "timeout", "core_mask")},
                number=get("task_number"),
                tasks=objects[get("task_obj_addr")],
                slots=slots((0, 1)),
            )
            answer = {"task_counter": got.counter, "core_mask": got.core_mask}
        assert answer.items() <= logged.items(), (kind, logged, answer)
        checked += 1
    print(checked)


def memory():
    fd = card()
    call(fd, "create", "EINVAL")
    call(fd, "create", "EINVAL", size=1, domain=16)
    call(fd, "create", "EINVAL", size=1, domain=-1)
    call(fd, "map", "ENOENT", handle=1)
    call(fd, "destroy", "EINVAL", handle=1)
    call(fd, "sync", "EINVAL", flags=1)
    first, second = (call(fd, "create", size=1, flags=0x400) for _ in range(2))
    assert (first.handle, first.size, first.dma) == (1, 4096, 0xFFFFF000)
    assert call(fd, "create", handle=2).dma == second.dma == 0xFFFFE000
    call(fd, "sync", "EINVAL", flags=1, obj=first.obj, size=1)
    assert call(fd, "create", size=0x3000).dma % 0x4000 == 0
    offset = call(fd, "map", handle=1).offset
    fails(errno.EINVAL, lambda: mmap.mmap(fd, 8192, offset=offset))
    fails(errno.EINVAL, lambda: mmap.mmap(fd, 4096, mmap.MAP_PRIVATE, offset=offset))
    fails(errno.EACCES, lambda: mmap.mmap(card(), 4096, offset=offset))
    call(fd, "destroy_a", handle=1)
    again = call(fd, "create_a", size=1)
    assert (again.handle, again.dma) == (1, first.dma) and again.obj != first.obj
    tops = [call(fd, "create", size=1, domain=domain).dma for domain in range(1, 16)]
    assert tops == [0xFFFFF000] * 15
    assert call(fd, "action", code=24).value == 15
    call(fd, "create", size=3 << 30, flags=0x403, domain=3)
    call(fd, "create", "EFAULT", size=1 << 30, flags=0x403, domain=3)


def lifetime():
    """An address stays taken while any handle, descriptor or mapping of its buffer is left."""
    fd = card()

    def next_address():
        made = call(fd, "create", size=1)
        call(fd, "close", handle=made.handle)
        return made.dma

    buffer = new_buffer(fd)
    exported = call(fd, "export", handle=buffer.handle).fd
    assert os.get_inheritable(exported)
    call(fd, "destroy", handle=buffer.handle)
    buffer.bytes[:2] = b"hi"
    buffer.bytes.close()
    assert next_address() != buffer.dma
    pages = mmap.mmap(exported, 4096)
    os.close(exported)
    assert pages[:2] == b"hi" and next_address() != buffer.dma
    pages.close()
    assert next_address() == buffer.dma

    other = card()
    copy = fcntl.fcntl(other, fcntl.F_DUPFD, 100)
    call(other, "create", size=1)
    os.close(other)
    assert call(copy, "create", handle=1).dma == buffer.dma != next_address()
    os.close(copy)
    assert next_address() == buffer.dma


def sharing():
    fd, other = card(), card()
    buffer = new_buffer(fd)
    exported = call(fd, "export", handle=buffer.handle, flags=0x80002).fd
    assert not os.get_inheritable(exported) and os.lseek(exported, 0, os.SEEK_END) == 4096
    assert call(fd, "import", fd=exported).handle == buffer.handle
    assert call(other, "create", handle=call(other, "import", fd=exported).handle).dma == buffer.dma
    name = call(fd, "flink", handle=buffer.handle).name
    assert call(card(), "open", name=name).size == 4096
    call(os.open("/dev/dri/renderD129", os.O_RDWR), "open", "EACCES", name=name)
    call(fd, "import", "EBADF", fd=999)
    call(fd, "import", "EINVAL", fd=os.memfd_create("stranger"))

    def imported():
        made = heap_buffer()
        made.handle = call(fd, "import", fd=made.fd).handle
        assert call(fd, "import", fd=made.fd).handle == made.handle
        about = call(fd, "create", handle=made.handle)
        call(fd, "map", "EINVAL", handle=made.handle)
        call(fd, "sync", "EINVAL", flags=1, obj=about.obj, size=1)
        made.dma = about.dma
        return made

    job = Product(imported, new_buffer(fd, flags=0x40B))
    job.sync()
    job.submit(fd)
    assert job.take()


def jobs():
    fd = card()
    job = product(fd, domain=5)
    done = job.submit(fd, domain=5)
    assert (done.counter, done.core_mask) == (3, 1) and done.elapsed > 0
    assert job.int_status(0) in (0x100, 0x200) and job.take()
    for index in range(1, 5):
        job.record(index)
    for mask, used in {1: [0], 2: [1], 4: [2], 3: [0, 1], 7: [2, 3, 4]}.items():
        ranges = [(slot, 1) if slot in used else (9999, 9999) for slot in range(5)]
        job.record(used[-1])
        assert job.submit(fd, domain=5, core_mask=mask, slots=slots(*ranges)).core_mask == mask
        assert job.take() and job.int_status(used[-1])
    queued = job.submit(fd, domain=5, flags=0x17)
    assert queued.counter == 0 and select.select([queued.fence], [], [], 5)[0] and job.take()
    assert job.submit(fd, domain=5, flags=0xD, fence=queued.fence).fence == -1 and job.take()


def one_core():
    fd = card()
    job = product(fd)
    assert job.submit(fd, number=1, slots=slots((9999, 9999))).counter == 1 and job.take()
    job.submit(fd, error="EINVAL", number=1, core_mask=2)


def revisions():
    fd = card()
    assert call(fd, "action", code=1).value == 803
    call(fd, "action", "EINVAL", code=24)
    assert call(fd, "create", size=1, domain=99).dma == 0xFFFFF000
    job = product(fd, request="create_b")
    assert job.submit(fd, elapsed=77).elapsed == 77 and job.take()
    job = product(fd, request="create_a")
    done = call(fd, "submit_a", flags=9, timeout=100, number=1, tasks=job.tasks.obj, user=5)
    assert (done.counter, done.user) == (1, 5) and job.take()
    assert select.select([done.fence], [], [], 5)[0] == [done.fence]


def misc_node():
    assert not os.path.exists("/dev/dri/card1")
    fd = os.open("/dev/rknpu", os.O_RDWR)
    call(fd, "version", "EINVAL")
    call(fd, "map", "EINVAL", misc=True, handle=1)

    def allocated():
        made = call(fd, "create", misc=True, size=4096, flags=0xA)
        made.bytes = mmap.mmap(made.handle, 4096)
        return made

    def imported():
        made = heap_buffer()
        made.dma = call(fd, "create", misc=True, handle=made.fd).dma
        return made

    job = Product(imported, allocated())
    job.sync()
    job.submit(fd, misc=True)
    assert job.take()
    call(fd, "destroy", misc=True, obj=job.tasks.obj)
    call(fd, "destroy", "EINVAL", misc=True, obj=job.tasks.obj)


def scattered():
    call(os.open("/dev/rknpu", os.O_RDWR), "create", "EINVAL", misc=True, size=1, flags=3)


def misc_domain():
    """/dev/rknpu ignores the domain that a buffer asks for."""
    fd = os.open("/dev/rknpu", os.O_RDWR)

    def allocated():
        made = call(fd, "create", misc=True, size=4096, flags=0x8, domain=3)
        made.bytes = mmap.mmap(made.handle, 4096)
        made.sync = lambda way: None
        return made

    job = Product(allocated, allocated())
    job.submit(fd, misc=True)
    assert job.take()


def any_domain():
    fd = card()
    job = product(fd, domain=3)
    job.submit(fd, domain=1)
    assert job.take() and call(fd, "action", code=24).value == 0


def two_cores():
    fd = card()
    job = product(fd)
    job.record(1)
    job.submit(fd, core_mask=3, slots=slots((0, 1), (1, 1)))


def long_chain(count):
    """The one task over and over, through a link to itself."""
    fd, count = card(), int(count)
    job = Product(lambda: new_buffer(fd), new_buffer(fd, 40 * count, flags=0x40B))
    job.words[-4] = 0x0101 << 48 | 0x10
    job.set(0x10, job.regcmd.dma)
    job.set(0x14, len(job.words) // 2 - 1)
    for index in range(count):
        job.record(index)
    job.sync()
    job.submit(fd, core_mask=1, slots=slots((0, count)))
    assert job.take()


def refusals():
    fd = card()
    job = product(fd)
    stale = call(fd, "create", size=1, flags=0x40B)
    call(fd, "destroy", handle=stale.handle)
    call(fd, "create", size=1, flags=0x40B)
    call(fd, "sync", "EINVAL", flags=1, obj=stale.obj)
    for change in (
        {"number": 0},
        {"flags": 4},
        {"core_mask": 8},
        {"core_mask": 5},
        {"domain": 16},
        {"tasks": 0},
        {"tasks": stale.obj},
        {"tasks": job.a.obj},
        {"slots": b""},
        {"slots": slots((100, 3))},
        {"slots": slots((0, 1 << 21))},
        {"flags": 0xD, "fence": 0},
    ):
        job.submit(fd, error="EINVAL", **change)
    assert not job.take()


def hangs():
    fd = card()
    job = product(fd)
    assert job.submit(fd, error="ETIMEDOUT", domain=1).counter == 0
    job.record(1)
    assert job.submit(fd, error="ETIMEDOUT", slots=slots((0, 2))).counter == 1
    job.record(0, int_mask=0xC00)
    job.submit(fd, error="ETIMEDOUT")
    assert job.take()
    job.record(0)
    job.submit(fd, error="ETIMEDOUT", timeout=0)
    job.submit(fd)
    assert job.take()


def pinned():
    """As the vendor's runtime does for a core mask, the task writes its core's number."""
    fd = card()
    job = product(fd)
    job.words[:0] = [0x0201 << 48 | 0x1004, 0x0801 << 48 | 0x3004]
    for offset in (0x1004, 0x3004):
        job.set(offset, 0x2000000E)
    job.record(0)
    job.sync()
    job.submit(fd, core_mask=4)
    assert job.take()


def partners():
    """Two cores whose trailers say that they wait for each other."""
    fd = card()
    job = product(fd)
    job.set(0x14, 1 << 16)
    job.record(1)
    job.sync()
    job.submit(fd, error="ENOTSUP", core_mask=3, slots=slots((0, 1), (1, 1)))
    assert not job.take()


def not_computed():
    fd = card()
    job = product(fd)
    assert job.submit(fd).counter == 3 and not job.take()


def overrun():
    fd = card()
    job = product(fd)
    job.set(0x4020, job.c.dma + 4096 - 256)
    job.sync()
    job.submit(fd)


def missing_syncs(strict):
    fd = card()
    job = Product(lambda: new_buffer(fd), new_buffer(fd, flags=0x40B))
    job.sync(job.a)
    job.submit(fd)
    assert job.take() == (strict == "no")
    job.sync()
    job.submit(fd)
    assert job.take(sync=False) == (strict == "no")
    job.c.sync(1)
    assert job.take()
    uncached = Product(lambda: new_buffer(fd, flags=0x401), job.tasks)
    uncached.submit(fd)
    assert uncached.take(sync=False)


def rocket():
    fd, other = (os.open("/dev/accel/accel0", os.O_RDWR) for _ in range(2))
    assert driver_name(fd) == "rocket" and os.major(os.fstat(fd).st_rdev) == 261
    assert len(os.listdir("/sys/bus/platform/drivers/rocket")) == 3
    assert new_bo(other).dma == 0
    job = Product(lambda: new_bo(fd))
    assert (job.regcmd.dma, job.a.dma) == (0, 4096)
    job.sync()
    for size in (40, 48):
        job.job(fd, size=size)
        assert not job.take(sync=False) and job.take()
    call(fd, "prep_bo", "ENOENT", handle=99)
    call(fd, "fini_bo", "EINVAL", handle=1, reserved=1)
    call(fd, "flink", "EACCES" if os.geteuid() else None, handle=1)
    call(fd, "jobs", "EFAULT", jobs=8192, count=1, size=40)
    job.job(fd, "EINVAL", size=32)
    job.job(fd, "EINVAL", outputs=99)
    job.job(fd, "EINVAL", count=0)
    job.job(fd, outputs=job.a.handle)
    job.job(fd, tasks=8192)
    job.job(fd, count=len(job.words) - 4)
    call(fd, "prep_bo", "EBUSY", handle=job.c.handle)
    call(fd, "prep_bo", handle=job.c.handle, timeout=1 << 62)
    assert not job.take()


def patched_rocket():
    fd = os.open("/dev/accel/accel0", os.O_RDWR)
    version = call(fd, "version")
    assert (version.major, version.minor) == (1, 5)
    job = Product(lambda: new_bo(fd))

    def sync(request, buffer, *ranges, error=None, **more):
        array = (ctypes.c_uint64 * len(ranges))(*ranges)
        usual = {"handle": buffer.handle, "count": len(ranges) // 2}
        call(fd, request, error, **usual | {"ranges": ctypes.addressof(array)} | more)

    job.sync(job.a)
    sync("fini_ranges", job.a, 0, 64, 64, 64)
    job.job(fd, size=48, flags=3)
    sync("prep_ranges", job.c, 0, 256)
    assert job.c.bytes[:512] == (64).to_bytes(4, "little") * 64 + bytes(256)
    sync("prep_ranges", job.c)
    assert job.take(sync=False)
    for ranges in [(0, 0), (4090, 8), (64, 2**64 - 1), (64, 8, 0, 8), (0, 1) * 1025]:
        sync("fini_ranges", job.a, *ranges, error="EINVAL")
    sync("prep_ranges", job.a, 0, 8, error="EINVAL", reserved=1)
    sync("prep_ranges", job.a, 0, 8, error="ENOENT", handle=99)
    sync("fini_ranges", job.a, 0, 8, error="EFAULT", ranges=0)
    job.job(fd, "EINVAL", size=48, flags=8)
    job.job(fd, size=48, flags=4)


def batched():
    """A batched job follows its first task's link, and not the rest of its list."""
    fd = os.open("/dev/accel/accel0", os.O_RDWR)
    first, second = (Product(lambda: new_bo(fd)) for _ in range(2))
    first.words[-4:-2] = 0x0101 << 48 | 0x10, 0x0101 << 48 | 0x14
    first.set(0x10, second.regcmd.dma)
    first.set(0x14, (len(second.words) + 1) // 2 - 1)
    tasks = (ctypes.c_uint32 * 4)(*[first.regcmd.dma, len(first.words)] * 2)
    for flags in (0, 1):
        job = struct.pack("<3Q5I4x", ctypes.addressof(tasks), 0, 0, 2, 8, 0, 0, flags)
        job = ctypes.create_string_buffer(job)
        call(fd, "jobs", jobs=ctypes.addressof(job), count=1, size=48)
        assert (first.take(), second.take()) == (True, bool(flags))
    call(fd, "fini_ranges", "EINVAL", handle=1)


def crowd():
    """More threads than the preload keeps connections for, and a second process, on one file."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    fd, handles, products = card(), [], []

    def work(domain):
        job = product(fd, domain=domain)
        for _ in range(250):
            handles.append(call(fd, "create", size=1, domain=domain).handle)
            call(fd, "export", handle=handles[-1])
        for _ in range(20):
            job.submit(fd, domain=domain)
            products.append(job.take())

    call(fd, "action", code=1)
    in_child(lambda: work(15))
    threads = [threading.Thread(target=work, args=[domain]) for domain in range(12)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(set(handles)) == 3000 and min(handles) > 255 and products == [True] * 240
    os.closerange(fd + 1, 4096)
    assert call(fd, "action", code=1).value == 908


def sparse():
    fd = card()
    job = product(fd)
    size = 4_022_861_824
    huge = new_buffer(fd, size)
    huge.bytes[size - 128 :] = b"\1" * 128
    job.set(0x1070, huge.dma + size - 128)
    huge.sync(3)
    job.sync()
    job.submit(fd)
    assert job.take()
    assert os.fstat(call(fd, "export", handle=huge.handle).fd).st_blocks < 16384


def guard():
    """Without privileges, so that a hole in the guard shows as another error and harms nothing."""
    dev = os.open("/dev", os.O_RDONLY)
    assert driver_name(os.open("dri/card1", os.O_RDWR, dir_fd=dev)) == "rknpu"
    assert driver_name(os.open("card1", os.O_RDWR, dir_fd=os.open("/dev/dri", 0))) == "rknpu"
    fails(errno.EACCES, os.open, "/proc/device-tree/model", os.O_WRONLY)
    if os.geteuid() == 0:
        os.setuid(NOBODY)
    os.chdir("/dev")
    for path in ("/dev/dri", "/dev/dri/card7", "//dev/./shm/../accel/", "rknpu", "dma_heap/x"):
        fails(errno.EROFS, os.mkdir, path)
        fails(errno.EROFS, os.mknod, path, stat.S_IFCHR, os.makedev(226, 7))
        fails(errno.EROFS, os.unlink, path)
        fails(errno.EROFS, os.chmod, path, 0o666)
        fails(errno.EROFS, os.chown, path, 0, 0)
        fails(errno.EROFS, os.symlink, "x", path)
        device = ctypes.byref(ctypes.c_uint64(os.makedev(226, 7)))
        assert libc.__xmknod(0, path.encode(), stat.S_IFCHR, device) == -1
        assert ctypes.get_errno() == errno.EROFS
    fails(errno.ENOENT, os.unlink, "/dev/driver-of-nothing")


def other_user():
    root = Path(os.environ["RKRE_VIRTUAL_ROOT"])
    assert stat.S_IMODE(root.stat().st_mode) == 0o700

    def turned_away(code):
        os.setuid(NOBODY)
        fails(code, card)

    in_child(lambda: turned_away(errno.EACCES))
    for path in (root, root / "dev", root / "dev/dri", root / "dev/dri/card1"):
        path.chmod(0o777)
    in_child(lambda: turned_away(errno.ENODEV))
    assert driver_name(card()) == "rknpu"


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
