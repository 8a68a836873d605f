"""replay, extract and selftest, as a user runs them."""

import json
import shutil

import numpy as np
import pytest
from support import (
    PUBLIC,
    RKRE,
    ROOT,
    RUNTIME,
    corpus,
    corpus_capture,
    needs_runtime,
    needs_shared,
    read_lines,
    rkre,
    rkre_error,
    rkre_json,
    write_lines,
)

VENDOR = ROOT / "captures" / "rk3588" / "int8-4x32x32.jsonl"
INTERFACES = [["--driver", "rknpu"], ["--dma-heap"], ["--driver", "rocket"]]


def synth(path, m, k, n, *options, dtype="int8"):
    rkre("synth", "--dtype", dtype, "-m", m, "-k", k, "-n", n, "-o", path, *options)
    return path


def verdict(*args, status=0):
    (result,) = rkre_json("replay", *args, status=status)
    return result


def edited(path, change):
    """A copy beside the capture, with `change` applied to its lines."""
    lines = read_lines(path)
    change(lines)
    return write_lines(path.with_name("edited.jsonl"), lines)


def tasks_of(lines):
    return [line for line in lines if line.get("event") == "task"]


@pytest.fixture
def tiled(tmp_path):
    """Three tasks, with the CPU's product as the outputs."""
    path = synth(tmp_path / "tiled.jsonl", 65, 2048, 64, "--seed", 1, dtype="fp16")
    assert len(tasks_of(read_lines(path))) == 3
    return path


def test_a_vendor_capture_replays_on_both_drivers():
    for driver in ("rknpu", "rocket"):
        result = verdict(VENDOR, "--driver", driver)
        assert (result["verdict"], result["oracle"]) == ("same", "model")
        assert result["compared"] >= 4 * 32 * 4


@needs_runtime
@pytest.mark.parametrize(
    "shape",
    [
        ("fp16", "normal", 70, 2048, 48),
        ("int8", "native", 8, 96, 64),
        ("int4", "normal", 3, 64, 64),
    ],
)
def test_a_fresh_vendor_capture_replays_unless_nothing_was_computed(tmp_path, shape):
    dtype, layout, m, k, n = shape
    options = ["--runtime", RUNTIME, "--dtype", dtype, "--layout", layout]
    options += ["-m", m, "-k", k, "-n", n]
    rkre("probe", *options, "-o", tmp_path / "real.jsonl")
    rkre("probe", *options, "--no-compute", "-o", tmp_path / "idle.jsonl")
    assert verdict(tmp_path / "real.jsonl")["verdict"] == "same"
    assert verdict(tmp_path / "idle.jsonl", status=1)["verdict"] == "different"


@needs_runtime
def test_vendor_programs_that_leave_their_buffers(tmp_path):
    probe = ["probe", "--runtime", RUNTIME, "--layout", "native", "-m", 2]
    rkre(*probe, "--dtype", "int8", "-k", 32, "-n", 448, "-o", tmp_path / "writes.jsonl")
    rkre(*probe, "--dtype", "fp16", "-k", 1568, "-n", 16, "-o", tmp_path / "reads.jsonl")
    assert verdict(tmp_path / "writes.jsonl")["verdict"] == "same"
    assert verdict(tmp_path / "reads.jsonl", status=None)["inputs_missing"]


def test_a_piped_capture_finds_its_side_file_in_the_current_folder():
    assert "same" in rkre("replay", "-", input=VENDOR.read_text(), cwd=VENDOR.parent).stdout


@pytest.mark.parametrize("recorded_on", INTERFACES)
def test_board_back_ends_and_captures_cross_drivers(tmp_path, tiled, recorded_on):
    """With a strict cache, a missing sync in a back end gives a wrong result."""
    again = tmp_path / "again.jsonl"
    replay = ["--strict-cache", "--", RKRE, "replay", "--device", "auto"]
    assert "same" in rkre("trace", "-o", again, "--virtual", *recorded_on, *replay, tiled).stdout
    for interface in INTERFACES:
        assert "oracle: model" in rkre("run", *interface, *replay, again).stdout

    def output_address(path):
        words = tasks_of(read_lines(path))[0]["words"].split()
        return next(word for word in words if word.endswith("4020"))

    assert output_address(again) != output_address(tiled)


@pytest.mark.parametrize("cores", [2, 3])
def test_jobs_on_several_cores(tmp_path, cores):
    path = synth(tmp_path / "c.jsonl", 96, 256, 192, "--cores", cores, "--seed", 2)
    for driver in ("rknpu", "rocket"):
        assert verdict(path, "--driver", driver)["verdict"] == "same"
    assert verdict(path, "--skip-task", 1)["verdict"] == "same"


def test_a_mismatch_names_task_element_and_map(tiled):
    first = verdict(tiled, "--set", "CNA_PAD_CON0.PAD_TOP=1@1", status=1)["first"]
    assert (first["task"], first["row"], first["column"], first["replayed"]) == (1, 0, 0, 0)
    assert first["unwritten"] == 0 and all("x" in row for row in first["map"])


def test_unwritten_output_is_told_from_zero(tmp_path):
    """A is zero, so the product is, and only a fill shows whether it was written."""
    np.save(tmp_path / "a.npy", np.zeros((4, 32), np.int8))
    np.save(tmp_path / "b.npy", np.ones((32, 32), np.int8))
    operands = ["--a-file", tmp_path / "a.npy", "--b-file", tmp_path / "b.npy"]
    path = synth(tmp_path / "zero.jsonl", 4, 32, 32, *operands, "--check")
    assert verdict(path)["verdict"] == "same"
    idle = rkre("run", "--no-compute", "--", RKRE, "replay", "--device", "auto", path, status=1)
    assert "task 0 was never written" in idle.stdout


def test_the_map_shows_columns_that_were_never_written():
    sizes = [f"--set=DPU_BS_OW_CFG.SIZE_E_{i}=3" for i in range(3)]
    first = verdict(VENDOR, *sizes, status=1)["first"]
    assert first["map"] == ["." * 16 + "-" * 16] * 4 and first["unwritten"] == 64


def test_chosen_tasks_are_linked_anew(tiled):
    ends = verdict(tiled, "--skip-task", 1)
    assert (ends["verdict"], ends["tasks"], ends["compared"]) == ("same", 2, 33 * 64 * 4)
    # Alone, it reuses weights that no task has loaded.
    assert verdict(tiled, "--task", 1, status=1)["verdict"] == "different"
    assert "none of its tasks" in rkre_error("replay", tiled, "--submit", "1-")


def test_unlinked_tasks_hang_on_rknpu_alone(tiled):
    def unlink(lines):
        task = tasks_of(lines)[0]
        words = task["words"].split()
        task["words"] = " ".join([*words[:-4], "0" * 16, "0101000000000014", *words[-2:]])

    path = edited(tiled, unlink)
    result = verdict(path, status=1)
    assert (result["verdict"], result["task"]) == ("hung", 1)
    assert verdict(path, "--driver", "rocket")["verdict"] == "same"


def test_a_regcmd_that_two_records_share_is_moved_once(tmp_path):
    def share(lines):
        (task,) = tasks_of(lines)
        words = task["words"].split()
        link = f"0101{int(task['address'], 16):08x}0010"
        amount = f"0101{(task['amount'] + 3) // 2:08x}0014"
        task["words"] = " ".join([*words[:-4], link, amount, *words[-2:]])
        at = lines.index(task)
        lines.insert(at + 1, task | {"index": 1})
        lines[at - 1] |= {"tasks": 2, "task_number": 6, "slots": [[0, 2]] * 3}

    result = verdict(edited(synth(tmp_path / "one.jsonl", 4, 32, 32, "--seed", 1), share))
    assert (result["verdict"], result["tasks"]) == ("same", 2)


@pytest.mark.parametrize("driver", ["rknpu", "rocket"])
def test_set_gives_an_unwritten_register_its_starting_value(tmp_path, driver):
    tiled = synth(tmp_path / "tiled.jsonl", 130, 4096, 32, "--seed", 1)
    assert len(tasks_of(read_lines(tiled))) > 1

    def drop_shift(lines):
        for task in tasks_of(lines):
            words = task["words"].split()
            task["words"] = " ".join("0" * 16 if word.endswith("301c") else word for word in words)

    replay = (edited(tiled, drop_shift), "--driver", driver, "--set")
    assert verdict(*replay, "CORE_CLIP_TRUNCATE.CLIP_TRUNCATE=0")["verdict"] == "same"
    changed = verdict(*replay, "CORE_CLIP_TRUNCATE.CLIP_TRUNCATE=1", status=1)
    assert changed == verdict(tiled, *replay[1:], "CORE_CLIP_TRUNCATE.CLIP_TRUNCATE=1", status=1)
    assert changed["verdict"] == "different"


def test_lint_guards_a_board(tmp_path):
    trace = ["trace", "-o", tmp_path / "t.jsonl", "--virtual", "--", RKRE, "replay", VENDOR]
    bad = ["--device", "/dev/dri/card1", "--set", "CNA_CBUF_CON0.DATA_BANK=0"]

    def submits():
        return sum(line.get("event") == "submit" for line in read_lines(tmp_path / "t.jsonl"))

    assert "nothing was run" in rkre(*trace, *bad, status=1).stderr and submits() == 0
    rkre(*trace, *bad, "--force", status=1)
    assert submits() > 0


def test_bad_requests_get_one_line(tmp_path):
    alone = shutil.copy(VENDOR, tmp_path / "v.jsonl")
    assert "from 0 to 15" in rkre_error("replay", VENDOR, "--set", "CNA_PAD_CON0.PAD_TOP=16")
    assert "no field 'NOPE'" in rkre_error("replay", VENDOR, "--set", "NOPE=1")
    assert "no chosen task writes it" in rkre_error("replay", VENDOR, "--set", "0x6024=1")
    assert "not a device node" in rkre_error("replay", VENDOR, "--device", alone)
    assert "side file" in rkre_error("replay", alone)
    other = rkre("run", "--soc", "rk3568", "--", RKRE, "replay", VENDOR, "--device=auto", status=2)
    assert "is for the RK3588" in other.stderr


@needs_shared
def test_board_dumps_replay():
    golden = verdict(PUBLIC / "wtwver+npu" / "matmul2.txt")
    assert golden["verdict"] == "same" and golden["compared"] >= 512
    assert (
        verdict(PUBLIC / "oRKLLM+ork-driver" / "matmul_int8_M4_K32_N32.words")["verdict"] == "ran"
    )


@needs_shared
def test_an_operand_that_runs_into_the_next_buffer_keeps_its_neighbour(tmp_path):
    key = ("fp16", "native", 2, 1568, 16)
    names = ("dtype", "layout", "m", "k", "n")
    entry = next(e for e in corpus("rk3588") if tuple(e[name] for name in names) == key)
    path = write_lines(tmp_path / "overrun.jsonl", corpus_capture(entry))
    assert verdict(path)["verdict"] == "ran"


@pytest.mark.parametrize(
    "dtype, layout, shape",
    [
        ("int8", "normal", (300, 2048, 96)),
        ("fp16", "native", (68, 2048, 48)),
        ("int8", "native", (4, 32, 16384)),
        ("int4", "native", (4, 64, 128)),
        ("bf16", "normal", (5, 64, 32)),
    ],
)
def test_extract_undoes_the_tiling(tmp_path, dtype, layout, shape):
    m, k, n = shape
    random = np.random.default_rng(1)
    a, b = random.integers(-7, 8, (m, k)), random.integers(-7, 8, (k, n))
    np.save(tmp_path / "a.npy", np.asfortranarray(a.astype(">i2")))
    np.save(tmp_path / "b.npy", b)
    operands = ["--a-file", tmp_path / "a.npy", "--b-file", tmp_path / "b.npy", "--check"]
    path = synth(tmp_path / "c.jsonl", *shape, "--layout", layout, *operands, dtype=dtype)
    rkre("extract", path, "-o", tmp_path / "out")
    for name, expected in (("input", a), ("weights", b), ("output", a @ b)):
        assert np.array_equal(np.load(tmp_path / "out" / f"{name}.npy"), expected), name


def test_extract_agrees_with_the_vendors_own_packing(tmp_path):
    rkre("extract", VENDOR, "-o", tmp_path)
    a, b, c = (np.load(tmp_path / f"{name}.npy") for name in ("input", "weights", "output"))
    assert c.any() and np.array_equal(a.astype(int) @ b.astype(int), c)


def test_extract_one_task_and_refusals(tmp_path, tiled):
    rkre("extract", tiled, "--operand", "c", "-o", tmp_path / "c.npy")
    rkre("extract", tiled, "--operand", "c", "--task", 2, "-o", tmp_path / "last.npy")
    last = np.load(tmp_path / "last.npy")
    assert np.array_equal(np.load(tmp_path / "c.npy")[-len(last) :], last)
    out = ["-o", tmp_path / "no.npy"]
    assert "no task 9" in rkre_error("extract", tiled, "--operand", "a", "--task", 9, *out)
    assert "no such operand" in rkre_error("extract", tiled, "--operand", "bs", *out)
    assert "--operand" in rkre_error("extract", tiled, *out)
    assert not (tmp_path / "no.npy").exists()


def evidence(folder, register, field):
    registers = json.loads((folder / "rk3588" / "registers.json").read_text())["registers"]
    fields = next(r for r in registers if r["name"] == register)["fields"]
    entries = next(f for f in fields if f["name"] == field).get("evidence", [])
    return [(e["oracle"], e["confidence"]) for e in entries if "selftest" in e["source"]]


def test_selftest_through_a_node_is_evidence_of_the_model_only(tmp_path):
    results = tmp_path / "results.jsonl"
    selftest = [RKRE, "selftest", "--device", "auto", "-o", results, VENDOR]
    rkre("run", "--strict-cache", "--", *selftest)
    heading, *cases = read_lines(results)
    assert heading["oracle"] == "model" and len(cases) > 100
    assert {case["verdict"] for case in cases} == {"agree"}
    assert {bool(case["shown"]) for case in cases if "settings" in case} == {True}
    rkre("selftest", "--import", results, "-o", tmp_path / "dict")
    assert evidence(tmp_path / "dict", "CNA_PAD_CON0", "PAD_TOP") == [("model", "high")]
    assert evidence(tmp_path / "dict", "CNA_CBUF_CON0", "DATA_BANK") == [("model", "medium")]
    rkre("synth", "--dict", tmp_path / "dict", "--dtype=int8", "-m4", "-k32", "-n32", "--check")


def test_selftest_finds_a_device_that_computes_nothing(tmp_path):
    results = tmp_path / "results.jsonl"
    selftest = [RKRE, "selftest", "--device", "auto", "-o", results]
    rkre("run", "--soc", "rk3568", "--no-compute", "--", *selftest, status=1)
    assert {case["verdict"] for case in read_lines(results)[1:]} == {"differ"}


def test_results_of_format_1_import_and_a_boards_raise_silicon_evidence(tmp_path):
    """The sample is from the model; here it is relabelled as a board would label it."""
    heading, *cases = read_lines(ROOT / "tests" / "samples" / "selftest-1.jsonl")
    cases[-1]["verdict"] = "differ"
    board = heading | {"oracle": "silicon", "device": "a test's stand-in"}
    path = write_lines(tmp_path / "board.jsonl", [board, *cases])
    rkre("selftest", "--import", path, "-o", tmp_path)
    assert evidence(tmp_path, "CNA_PAD_CON0", "PAD_TOP") == [("silicon", "high")]
    assert evidence(tmp_path, "CORE_CLIP_TRUNCATE", "CLIP_TRUNCATE") == [("silicon", "low")]
    assert "line 1: not a file of results" in rkre_error(
        "selftest", "--import", VENDOR, "-o", tmp_path
    )
    write_lines(path, [heading, cases[0] | {"verdict": "agree."}])
    assert "line 2: verdict 'agree.'" in rkre_error("selftest", "--import", path, "-o", tmp_path)


def test_a_job_for_several_cores_on_a_chip_with_one(tiled):
    assert "for another SoC" in rkre_error("replay", "--soc", "rk3568", tiled)


def test_a_stray_address_is_given_as_the_capture_has_it(tiled):
    result = verdict(tiled, "--set", "FEATURE_BASE_ADDR=0xfe000000", status=1)
    assert result["verdict"] == "hung" and "0xfe000000 before relocation" in result["reason"]


def test_known_wrong_data_fails_a_replay_that_has_no_outputs(tmp_path):
    job, words = tmp_path / "job.jsonl", tmp_path / "words.rkre"
    rkre("synth", "-m", 64, "-k", 1024, "-n", 32, "--seed", 1, "-o", job)
    rkre("pack", "--words-only", job, "-o", words)
    assert [verdict["verdict"] for verdict in rkre_json("replay", words)] == ["ran"]
    (verdict,) = rkre_json("replay", words, "--set", "DATA_BANK=1", status=1)
    assert verdict["verdict"] == "wrong" and "DATA_BANK" in verdict["reason"]
