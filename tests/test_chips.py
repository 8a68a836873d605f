"""A chip is a folder of data."""

import json
import re
import shutil

import pytest
from support import ROOT, read_lines, rkre, rkre_error, rkre_json

GEMM = ["-m", 9, "-k", 64, "-n", 32, "--check"]
CHIPS = sorted(path.parent.name for path in (ROOT / "dict").glob("*/soc.json"))


def copy_chip(folder, source="rk3588", name="rk9999", **changes):
    shutil.copytree(ROOT / "dict" / source, folder / name)
    for path in (folder / name).glob("*.json"):
        path.write_text(path.read_text().replace(source, name))
    path = folder / name / "soc.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return folder


@pytest.mark.parametrize("source", ["rk3588", "rk3568"])
def test_a_copied_folder_is_a_new_chip(tmp_path, source):
    folder, capture = copy_chip(tmp_path / "my [chips]", source), tmp_path / "gemm.jsonl"
    rkre("synth", "--soc", "rk9999", "--dict", folder / "rk9999", *GEMM)
    rkre("synth", "--soc", "rk9999", "--dict", folder, *GEMM, "-o", capture)
    assert read_lines(capture)[0]["soc"] == "rk9999"
    rkre("replay", "--dict", folder, capture)
    rkre("lint", "--strict", "--dict", folder, capture)
    assert "unknown SoC" in rkre_error("synth", "--soc", "rk9999", *GEMM)


def test_limits_traits_and_family_come_from_the_folder(tmp_path):
    def error(case, *args, **changes):
        folder = copy_chip(tmp_path / case, **changes)
        return rkre("synth", "--soc", "rk9999", "--dict", folder, *GEMM, *args, status=(1, 2))

    assert "has 1 core" in error("a", "--cores", 2, cores=1, aliases=[]).stderr
    assert "no GEMM plan" in error("b", traits=[]).stderr
    done = error("c", family="other")
    assert "not modelled" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"traits": ["surface-skp"]}, '"surface-skp" is not a trait'),
        ({"cores": 4}, '"cores" must be an integer from 1 to 3'),
        ({"atom_bytes": "wide"}, '"atom_bytes" must be'),
        ({"format": 2}, '"format": 1'),
        ({"soc": "rk3588"}, "its folder's name"),
        ({"aliases": ["rk1"]}, "aliases"),
    ],
)
def test_a_bad_chip_is_refused_by_file_and_cause(tmp_path, changes, message):
    line = rkre_error("reg", "--dict", copy_chip(tmp_path, **changes), "--soc", "rk9999", "0x1040")
    assert "rk9999/soc.json" in line and message in line


def test_the_rk3583_has_two_cores_and_runs_the_rk3588s_programs(tmp_path):
    assert "RK3583 has 2 cores" in rkre_error("synth", "--soc", "rk3583", *GEMM, "--cores", 3)
    rkre("synth", "--soc", "rk3583", *GEMM, "--cores", 2, "-o", tmp_path / "a.jsonl")
    assert read_lines(tmp_path / "a.jsonl")[0]["soc"] == "rk3588"
    rkre("replay", "--soc", "rk3583", tmp_path / "a.jsonl")


@pytest.mark.parametrize("chip", CHIPS)
def test_a_built_in_chip_loads_and_lists_only_real_hazards(chip):
    hazards = json.loads((ROOT / "dict" / chip / "soc.json").read_text())["hazards"]
    held = {rule["rule"] for rule in rkre_json("lint", "--rules") if chip in rule["socs"]}
    assert held and set(hazards) <= held


def test_only_the_models_chip_files_know_which_chip_it_is():
    names = "|".join(CHIPS)
    identity = re.compile(
        rf'"({names})"|\b\w*({names})\w*\b *[=!(]|[=!]= *\w*({names})'
        r"|soc\)?->id *[=!]=|cmp\([^;]*soc\)?->(family|title|part)",
        re.I,
    )
    prose = re.compile(r"""/\*.*?\*/|'(\\.|.)'|"(\\.|[^"\\])*\"""", re.S)
    for path in ROOT.glob("**/*.[ch]"):
        place = path.relative_to(ROOT).as_posix()
        if re.match(r"build|tests|bench|examples|npu/model/chips/|core/soc\.", place):
            continue
        code = prose.sub(lambda found: "" if " " in found[0] else found[0], path.read_text())
        assert not identity.search(code), place
