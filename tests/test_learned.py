"""The learned parts of dict/: current, right for unseen programs, and merged with care."""

import json
import os
import shutil

import pytest
from formulas import compiled
from gemm_check import wrong_registers
from support import ROOT, RUNTIME, corpus, needs_runtime, needs_shared, rkre, rkre_error, rkre_json

CAPTURES, DICT = ROOT / "captures", ROOT / "dict"


def load(folder, soc, name):
    return json.loads((folder / soc / name).read_text())


def formulas_of(folder, soc):
    return {entry["field"]: entry for entry in load(folder, soc, "gemm.json")["fields"]}


def named(items, name):
    return next(item for item in items if item["name"] == name)


@pytest.fixture(scope="module")
def proposal(tmp_path_factory):
    """What `make learned` merges."""
    folder = tmp_path_factory.mktemp("proposal")
    rkre("learn", CAPTURES / "rk3588/sweep.rkre", "-o", folder)
    rkre("learn", CAPTURES / "rk3568/sweep.rkre", "-o", folder)
    return folder


@pytest.fixture(scope="module")
def guessed(tmp_path_factory):
    """The RK3566/8, as if nothing were known of it."""
    folder = tmp_path_factory.mktemp("guessed")
    rkre("learn", CAPTURES / "rk3568/sweep.rkre", "--like", "rk3588", "-o", folder)
    return folder


@pytest.fixture
def guessed_copy(guessed, tmp_path):
    return shutil.copytree(guessed, tmp_path / "dict")


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    """A proposal from a few one-row shapes."""
    folder = tmp_path_factory.mktemp("narrow")
    rkre("learn", CAPTURES / "rk3588/marked.rkre", "-o", folder)
    return folder


@pytest.fixture
def copy(tmp_path):
    for soc in ("rk3588", "rk3568"):
        shutil.copytree(DICT / soc, tmp_path / "dict" / soc)
    return tmp_path / "dict"


def test_the_learned_data_is_current(proposal):
    done = rkre("merge", "--dry-run", "--force", proposal, DICT, status=None)
    assert done.returncode == 0, f"run `make learned`:\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("soc", ["rk3588", "rk3568"])
def test_every_formula_is_learned(soc):
    for entry in formulas_of(DICT, soc).values():
        assert entry["formula"], entry
        assert (entry["origin"], entry["oracle"]) == ("learned", "vendor")


@needs_shared
@pytest.mark.parametrize(("soc", "tasks"), [("rk3588", 42026), ("rk3568", 3218)])
def test_formulas_are_exact_on_the_corpus(soc, tasks):
    assert wrong_registers(DICT / soc, corpus(soc)) == (tasks, {}, {})


def test_the_rk3568_is_mapped_from_its_captures(guessed):
    registers = load(guessed, "rk3568", "registers.json")["registers"]
    assert all(r["inferred"] and all(f["inferred"] for f in r["fields"]) for r in registers)
    assert named(registers, "CORE_DATAOUT_SIZE_0")["offset"] == "0x3010"
    assert named(named(registers, "CNA_CONV_CON1")["fields"], "PROC_PRECISION")["bits"] == "10:8"
    assert named(named(registers, "CNA_CBUF_CON1")["fields"], "UNKNOWN_16")["bits"] == "31:16"
    moving = [r["offset"] for r in registers if "moves with its buffer" in json.dumps(r)]
    assert moving == ["0x1070", "0x1110", "0x4020"]


@pytest.mark.parametrize(
    ("soc", "groups"),
    [
        ("rk3588", {"int8": (32, 32), "fp16": (16, 32), "int4": (64, 32)}),
        ("rk3568", {"int8": (16, 32), "fp16": (8, 16)}),
    ],
)
def test_layouts_are_those_of_the_vendors_manual(soc, groups):
    layouts = rkre_json("learn", "--layouts", CAPTURES / soc / "marked.rkre")
    assert {layout["dtype"] for layout in layouts} == set(groups)
    for layout in layouts:
        kernels, channels = groups[layout["dtype"]]
        place, k = compiled(layout["formula"]), 4096
        for row, col in [(0, 0), (33, 1), (4095, 70), (1000, 4999)]:
            block = col // kernels * (k // channels) + row // channels
            expected = (block * kernels + col % kernels) * channels + row % channels
            assert place({"row": row, "col": col, "k": k, "n": 8192}) == expected
        assert layout["high_nibble_first"] == (layout["dtype"] == "int4")


def test_synth_works_from_a_small_proposal(narrow):
    rkre("synth", "--dict", narrow, "--dtype", "int8", "-m", 1, "-k", 224, "-n", 256, "--check")


def test_a_narrow_proposal_replaces_nothing(narrow, copy):
    changes = rkre_json("merge", narrow, copy, status=1)
    assert {change["change"] for change in changes} == {"conflict"}
    assert formulas_of(copy, "rk3588") == formulas_of(DICT, "rk3588")
    rkre("merge", "--force", narrow, copy)
    assert formulas_of(copy, "rk3588") == formulas_of(narrow, "rk3588")


def test_merging_keeps_what_people_wrote(guessed, guessed_copy):
    copy = guessed_copy
    registers, formulas = (load(copy, "rk3568", name) for name in ("registers.json", "gemm.json"))
    register = named(registers["registers"], "CNA_CBUF_CON1")
    register["meaning"] = "Ours."
    named(register["fields"], "UNKNOWN_16").update(name="ROW_WIDTH", meaning="Pixels.", evidence=[])
    entry = next(e for e in formulas["fields"] if e["field"] == "CNA_CBUF_CON1.UNKNOWN_16")
    entry.update(field="CNA_CBUF_CON1.ROW_WIDTH", formula="1", note="Why.")
    registers["registers"].remove(named(registers["registers"], "CNA_DCOMP_AMOUNT0"))
    (copy / "rk3568/registers.json").write_text(json.dumps(registers))
    (copy / "rk3568/gemm.json").write_text(json.dumps(formulas))

    rkre("merge", "--dry-run", guessed, copy, status=1)
    assert load(copy, "rk3568", "gemm.json") == formulas
    changes = {(c["change"], c["name"]) for c in rkre_json("merge", guessed, copy)}
    assert changes == {
        ("add", "CNA_DCOMP_AMOUNT0"),
        ("evidence", "CNA_CBUF_CON1.ROW_WIDTH"),
        ("replace", "CNA_CBUF_CON1.ROW_WIDTH"),
    }
    register = named(load(copy, "rk3568", "registers.json")["registers"], "CNA_CBUF_CON1")
    field = named(register["fields"], "ROW_WIDTH")
    assert (register["meaning"], field["meaning"]) == ("Ours.", "Pixels.")
    assert field["evidence"][0]["oracle"] == "vendor"
    entry = formulas_of(copy, "rk3568")["CNA_CBUF_CON1.ROW_WIDTH"]
    assert entry["note"] == "Why."
    assert "tile_m" in entry["formula"]
    rkre("merge", "--dry-run", guessed, copy)


def test_a_described_field_is_not_recut(guessed, guessed_copy):
    copy = guessed_copy
    registers = load(copy, "rk3568", "registers.json")
    field = named(named(registers["registers"], "CNA_CBUF_CON1")["fields"], "UNKNOWN_16")
    field.update(bits="26:16", meaning="Pixels.")
    (copy / "rk3568/registers.json").write_text(json.dumps(registers))
    assert "conflict CNA_CBUF_CON1.UNKNOWN_16" in rkre("merge", guessed, copy, status=1).stdout
    assert load(copy, "rk3568", "registers.json") == registers


def test_merge_starts_a_new_folder_and_refuses_a_bad_proposal(proposal, tmp_path):
    rkre("merge", "--soc", "rk3588", proposal, tmp_path / "new")
    assert os.listdir(tmp_path / "new") == ["rk3588"]
    rkre("reg", "--dict", tmp_path / "new", "0x1040")
    assert "nowhere" in rkre_error("merge", tmp_path / "nowhere", tmp_path / "new")
    (tmp_path / "new/rk3588/gemm.json").write_text('{"format": 1, "soc": "rk3588", "fields": 3}')
    assert "gemm.json" in rkre_error("merge", tmp_path / "new", tmp_path / "other")
    assert not (tmp_path / "other").exists()


@needs_runtime
def test_a_small_fresh_sweep_predicts_another_shape(tmp_path):
    shape = ["--dtype", "int8", "-m", 37, "-k", 352, "-n", 416]
    ranges = ["--dtype", "int8", "-m", "2..32", "-k", "32..256:32", "-n", "32..256:32"]
    rkre("sweep", "--runtime", RUNTIME, *ranges, "--random", 12, "-o", tmp_path / "sweep")
    rkre("learn", tmp_path / "sweep", "-o", tmp_path / "proposal")
    rkre("synth", "--dict", tmp_path / "proposal", *shape, "-o", tmp_path / "ours.jsonl")
    rkre("probe", "--runtime", RUNTIME, *shape, "-o", tmp_path / "theirs.jsonl")
    rkre("diff", "--only", "words", tmp_path / "ours.jsonl", tmp_path / "theirs.jsonl")
