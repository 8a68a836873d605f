"""A dictionary binds the fields that rkre acts on, and one that it lacks never reads as 0."""

import json
import shutil

import pytest
from support import ROOT, rkre, rkre_error, rkre_json

FLYING = "DPU_FEATURE_MODE_CFG.FLYING_MODE"


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """The manual's job that works, and the one that hangs."""
    good, bad = (tmp_path_factory.mktemp("jobs") / name for name in ("good.jsonl", "bad.jsonl"))
    rkre("synth", "-m", 4, "-k", 64, "-n", 64, "--seed", 1, "-o", good)
    bad.write_text(good.read_text().replace("1001000001e4400c", "1001000001e5400c"))
    return good, bad


def folder(tmp_path, change=None, **bindings):
    """A copy of the dictionary, with `change` made to the fields of FLYING's register."""
    copy = shutil.copytree(ROOT / "dict" / "rk3588", tmp_path / "rk3588")
    registers = json.loads((copy / "registers.json").read_text())
    (register,) = [r for r in registers["registers"] if r["offset"] == "0x400c"]
    if change:
        change(register["fields"])
    (copy / "registers.json").write_text(json.dumps(registers))
    bound = json.loads((copy / "bindings.json").read_text())
    bound["bindings"] |= bindings
    (copy / "bindings.json").write_text(json.dumps(bound))
    return copy


def rename(fields):
    fields[-1]["name"] = "FROM_MEMORY"


def rules(job, copy, status):
    return [finding["rule"] for finding in rkre_json("lint", "--dict", copy, job, status=status)]


@pytest.mark.parametrize("has_bindings", [True, False])
def test_a_renamed_field_is_found_by_its_bits(tmp_path, jobs, has_bindings):
    copy = folder(tmp_path, rename)
    if not has_bindings:
        (copy / "bindings.json").unlink()
    assert rules(jobs[0], copy, 0) == []
    assert rules(jobs[1], copy, 1) == ["reader-unfed"]
    rkre("replay", "--dict", copy, jobs[0])


def test_an_absent_field_stops_lint_and_the_model(tmp_path, jobs):
    copy = folder(tmp_path, list.pop)
    assert f"lacks {FLYING}" in rkre_error("lint", "--dict", copy, jobs[1])
    done = rkre("replay", "--dict", copy, jobs[0], status=None)
    assert done.returncode and f"lacks {FLYING}" in done.stdout + done.stderr


@pytest.mark.parametrize(
    "binding, good, bad",
    [(f"1 - {FLYING}", 1, 0), (f"{FLYING} * 1", 0, 1), (0, 0, 0), (1, 1, 1)],
)
def test_formulas_and_constants_are_read(tmp_path, jobs, binding, good, bad):
    copy = folder(tmp_path, dpu_from_memory=binding)
    assert rules(jobs[0], copy, good) == ["reader-unfed"] * good
    assert rules(jobs[1], copy, bad) == ["reader-unfed"] * bad


@pytest.mark.parametrize(
    "bindings, message",
    [
        ({"flying": 0}, 'no entry "flying"'),
        ({"deconv": "CNA_CONV_CON1.NOPE"}, "no field CNA_CONV_CON1.NOPE"),
        ({"deconv": "1 +"}, '"deconv"'),
        ({"deconv": 0.5}, "must be a field"),
    ],
)
def test_bad_bindings_name_their_place(tmp_path, jobs, bindings, message):
    line = rkre_error("lint", "--dict", folder(tmp_path, **bindings), jobs[0])
    assert "bindings.json" in line and message in line
