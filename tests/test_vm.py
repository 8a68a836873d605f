"""`rkre vm` with a stand-in for QEMU. kernel_suite.py boots real kernels."""

import gzip
import os
import sys

import pytest
from support import BUILD, ROOT, rkre

pytestmark = pytest.mark.skipif(
    not (BUILD / "lib/rkre/aarch64/rkre-init").exists(), reason="there is no arm64 compiler"
)
IMAGE = bytes(0x38) + b"ARM\x64" + b"\0Linux version 9.9.9 (nobody)\0"


@pytest.fixture
def vm(tmp_path):
    qemu = tmp_path / "qemu-system-aarch64"
    qemu.write_text(f'#!/bin/sh\nexec {sys.executable} {ROOT}/tests/stand_ins/qemu.py "$@"\n')
    qemu.chmod(0o755)
    (tmp_path / "Image").write_bytes(IMAGE)

    def run(*options, scene="plain", kernel="Image", program="program", status=7):
        environment = os.environ | {"PATH": str(tmp_path), "SCENE": scene}
        words = ("vm", "--kernel", kernel, *options, "--", program)
        return rkre(*words, cwd=tmp_path, env=environment, input="", status=status, timeout=50)

    return run


def test_streams_and_status_pass_from_a_compressed_kernel(vm, tmp_path):
    (tmp_path / "Image.gz").write_bytes(gzip.compress(IMAGE))
    done = vm(kernel="Image.gz")
    assert (done.stdout, done.stderr) == ("out\n", "err\n")


def test_the_log_is_read_while_qemu_is_asked(vm, tmp_path):
    (tmp_path / "log").write_text("old\n")
    vm("--console", "log", "--sysroot", "absent", status=2)
    assert (tmp_path / "log").read_text() == "old\n"
    vm("--console", "log", scene="talkative")
    assert (tmp_path / "log").read_text().splitlines() == [f"line {n}" for n in range(20000)]


def test_the_timeout_holds_when_qemu_stops_answering(vm):
    assert "still booting after 1 s" in vm("--timeout", 1, scene="deaf", status=2).stderr


def test_a_panic_is_named_after_the_last_lines(vm):
    *lines, cause = vm(scene="panic", status=2).stderr.splitlines()
    assert len(lines) == 50 and lines[-2] == "line 59"
    assert cause.endswith("the kernel crashed: Kernel panic - not syncing: on purpose")


def test_an_npu_without_a_driver_is_a_fault(vm):
    assert "no driver has bound" in vm("--fail-on-fault", scene="unbound", status=1).stderr


@pytest.mark.parametrize(
    ("options", "compatible", "nodes", "iommus"),
    [
        ("", b"rk3588-rknn-core", 3, 3),
        ("--driver rknpu", b"rk3588-rknpu", 1, 1),
        ("--driver rknpu --no-iommu", b"rk3588-rknpu", 1, 0),
        ("--driver rknpu --soc rk3568", b"rk3568-rknpu", 1, 1),
    ],
)
def test_the_tree_is_the_drivers_and_the_chips(vm, tmp_path, options, compatible, nodes, iommus):
    vm(*options.split())
    tree = (tmp_path / "tree").read_bytes()
    assert (tree.count(compatible), tree.count(b"iommu@")) == (nodes, iommus)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--module Image", "Image: not a module of an arm64 kernel"),
        ("--module absent.ko", "absent.ko: No such file"),
        ("--overlay Image", "Image: not a compiled device tree overlay"),
        ("--sysroot Image", "Image: Not a directory"),
        ("--share /proc", "/proc cannot be shared"),
        ("--no-iommu", "rocket cannot work without one"),
        ("--slow-clock 3", "3 is no power of two"),
        ("--console Image", "Image"),
        ("-o -", "standard output is the program's"),
    ],
)
def test_bad_options(vm, options, cause):
    assert cause in vm(*options.split(), status=2).stderr


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(b"", "not an arm64 kernel"), (IMAGE[:0x40], "cut short"), (gzip.compress(IMAGE)[:30], "")],
)
def test_a_bad_image_is_named(vm, tmp_path, contents, cause):
    (tmp_path / "bad").write_bytes(contents)
    errors = vm(kernel="bad", status=2).stderr
    assert "bad: " in errors and cause in errors
