"""Runs each cmocka program of tests/unit."""

import subprocess

import pytest
from support import BUILD, ROOT

PROGRAMS = sorted(path.stem for path in (ROOT / "tests" / "unit").glob("test_*.c"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_unit(name):
    program = BUILD / "tests" / "unit" / name
    done = subprocess.run([program], cwd=ROOT, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
