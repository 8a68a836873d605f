"""Runtimes for the tests of probe and sweep."""

import subprocess
from pathlib import Path

import pytest
from support import ROOT, RUNTIME


def build_stand_in(folder):
    """See stand_ins/runtime.c for what it does."""
    library = folder / "librknnrt.so"
    source = ROOT / "tests/stand_ins/runtime.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    return library


def older_runtime(version):
    """Looked for in a folder of its version's name, beside that of RKNN_RUNTIME."""
    library = Path(RUNTIME).parent.parent / version / "librknnrt.so"
    if not RUNTIME or not library.exists():
        pytest.skip(f"librknnrt {version} is not beside RKNN_RUNTIME")
    return library
