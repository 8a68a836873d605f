"""A proposal cannot harm an operator's formulas, and its fields may be renamed."""

import json
import random
import shutil

import pytest
from formulas import write_captures
from support import ROOT, rkre

SHAPE = ["-m", 9, "-k", 64, "-n", 32]
UNKNOWN = 0x1190


@pytest.fixture
def mine(tmp_path):
    shutil.copytree(ROOT / "dict/rk3588", tmp_path / "mine/rk3588")
    return tmp_path / "mine"


def propose(folder, names):
    """Learns two of GEMM's fields, and an unknown one, from the last of these labels."""
    source = random.Random(1)
    points = [{name: source.randint(1, 900) for name in names} for _ in range(30)]
    sizes = [point[names[-1]] for point in points]
    registers = {0x1020: [s << 16 | 7 for s in sizes], UNKNOWN: [3 * s + 1 for s in sizes]}
    rkre("learn", *write_captures(folder / "captures", points, registers), "-o", folder / "new")
    return folder / "new"


def words(*options):
    return rkre("synth", *SHAPE, *options, "-o", "-").stdout


def rename(folder, soc, offset, name):
    path = folder / soc / "registers.json"
    data = json.loads(path.read_text())
    register = next(r for r in data["registers"] if int(r["offset"], 16) == offset)
    register["fields"][-1]["name"] = name
    path.write_text(json.dumps(data))
    return f"{register['name']}.{name}"


@pytest.mark.parametrize("force", [[], ["--force"]])
@pytest.mark.parametrize("labels", [["width"], ["m", "k", "n", "stride"]])
@pytest.mark.parametrize("file", ["custom.json", "gemm.json"])
def test_other_labels_leave_the_gemm_formulas_alone(tmp_path, mine, labels, force, file):
    """Release 0.1.0 called every proposal's formulas gemm.json."""
    proposal = propose(tmp_path, labels)
    assert not (proposal / "rk3588/gemm.json").exists()
    (proposal / "rk3588/custom.json").rename(proposal / "rk3588" / file)
    before = (mine / "rk3588/gemm.json").read_bytes()
    rkre("merge", *force, proposal, mine)
    assert (mine / "rk3588/gemm.json").read_bytes() == before
    assert labels[-1] in (mine / "rk3588/custom.json").read_text()
    assert words("--dict", mine) == words()


def test_a_proposed_field_may_be_renamed_before_and_after_a_merge(tmp_path, mine):
    proposal = propose(tmp_path, ["width"])
    for folder, name in ((proposal, "PITCH"), (mine, "ROW_PITCH")):
        full_name = rename(folder, "rk3588", UNKNOWN, name)
        rkre("merge", proposal, mine)
        entries = json.loads((mine / "rk3588/custom.json").read_text())["fields"]
        assert [e["field"] for e in entries if e["at"].startswith("0x1190")] == [full_name]
        assert words("--dict", folder) == words()


def test_formulas_follow_a_field_that_others_refer_to(tmp_path):
    proposal = tmp_path / "new"
    rkre("learn", ROOT / "captures/rk3588/small.rkre", "-o", proposal)
    before = words("--dict", proposal, "--out-dtype", "fp16")
    rename(proposal, "rk3588", 0x4024, "PLANE")
    rename(proposal, "rk3588", 0x4084, "GAIN")
    assert words("--dict", proposal, "--out-dtype", "fp16") == before
    assert ".PLANE = " in rkre("synth", *SHAPE, "--dict", proposal, "--explain").stdout
