"""The model's vector paths give the same bits as its plain reference."""

import platform
import shutil
import subprocess
from pathlib import Path

import pytest
from support import BUILD


def equal_paths(arch):
    program = BUILD / "tests" / arch / "mac_check"
    emulator = (
        [] if platform.machine() == arch else [f"qemu-{arch}", "-L", f"/usr/{arch}-linux-gnu"]
    )
    if not program.exists() or (emulator and not shutil.which(emulator[0])):
        pytest.skip(f"nothing here builds and runs {arch} programs")
    done = subprocess.run([*emulator, program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_x86():
    paths = equal_paths("x86_64")
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx2" not in flags:
        pytest.skip("this processor has no AVX2")
    assert paths == (["avx512", "avx2"] if "avx512_vnni" in flags else ["avx2"])


def test_neon():
    assert equal_paths("aarch64") == ["neon"]
