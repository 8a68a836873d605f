"""The fixture `virtual_npu`, as a project would use it."""

import os
import subprocess
import sys
import xml.etree.ElementTree as ElementTree

import pytest
from support import BUILD

TESTS = """
import os, pytest, rkre

def multiply():
    return rkre.Npu("auto").weights([[2], [3]]).matmul([[10, 100]]).tolist()

def hang():
    job = rkre.synth(m=4, k=32, n=16).capture
    rkre.replay(job, device="auto", force=True, set={"DPU_FEATURE_MODE_CFG.FLYING_MODE": 1})

@pytest.fixture(scope="module")
def shared():
    yield 1

def test_outside(shared):
    assert not os.path.exists("/dev/dri/renderD129")

def test_right(virtual_npu, shared, request):
    assert multiply() == [[320]] and request.config.getoption("mine") == "given"

@pytest.mark.virtual_npu(soc="rk3568", driver="rocket")
class TestOptions:
    @pytest.mark.parametrize("name", ["a::b c"])
    def test_chip(self, virtual_npu, name):
        assert "rk3568 rocket" in rkre.Npu("auto").info.name

@pytest.mark.virtual_npu(soc="rk3576")
def test_marked():
    assert "rk3576" in rkre.Npu("auto").info.name

@pytest.mark.virtual_npu("rk3568")
def test_no_keyword(virtual_npu):
    pass

def test_wrong(virtual_npu):
    assert multiply() == [[321]]

def test_fault(virtual_npu):
    hang()

def test_skip(virtual_npu):
    pytest.skip("not today")

def test_crash(virtual_npu):
    os._exit(0)
"""


@pytest.mark.parametrize(
    "more",
    [
        [],
        pytest.param(
            ["-n2"],
            marks=pytest.mark.skipif(
                not os.environ.get("RKRE_FULL"), reason="RKRE_FULL is not set"
            ),
        ),
    ],
)
def test_a_fault_fails_its_test_alone(tmp_path, more):
    (tmp_path / "test_runtime.py").write_text(TESTS)
    (tmp_path / "conftest.py").write_text(
        "def pytest_addoption(parser): parser.addoption('--mine')"
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--mine=given", "--junitxml=out.xml", "-rs", *more],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(BUILD / "python")},
        capture_output=True,
        text=True,
    )
    cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    found = {case.get("name"): [(x.tag, x.text) for x in case] for case in cases}
    assert {name: [tag for tag, _ in parts] for name, parts in found.items()} == {
        "test_outside": [],
        "test_right": [],
        "test_chip[a::b c]": [],
        "test_marked": [],
        "test_no_keyword": ["error"],
        "test_wrong": ["failure"],
        "test_fault": ["failure"],
        "test_skip": ["skipped"],
        "test_crash": ["failure"],
    }, done.stdout + done.stderr
    assert "[[320]] == [[321]]" in found["test_wrong"][0][1]
    assert "FLYING_MODE" in found["test_fault"][0][1]
    assert "not today" in done.stdout and done.returncode == 1
