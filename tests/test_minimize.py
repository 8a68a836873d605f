"""minimize on long chains with faults planted in them."""

import json

import lint_jobs
import pytest
from lint_jobs import edit_capture, plant, set_field
from npu_tasks import write
from support import RKRE, read_lines, rkre, rkre_error, rkre_json

FLYING, PAD_TOP = "DPU_FEATURE_MODE_CFG.FLYING_MODE", "CNA_PAD_CON0.PAD_TOP"


def synth(path, dtype, m, k, n, *options):
    rkre(
        "synth",
        "--dtype",
        dtype,
        "--layout",
        "normal",
        "-m",
        m,
        "-k",
        k,
        "-n",
        n,
        "--seed",
        1,
        "-o",
        path,
        *options,
    )
    return path


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    """Row-major int4 takes a task for each row. Copies in its folder share its side file."""
    path = synth(tmp_path_factory.mktemp("minimize") / "good.jsonl", "int4", 1183, 64, 64)
    assert sum(line.get("event") == "task" for line in read_lines(path)) == 1183
    return path


def minimize(*args):
    (result,) = rkre_json("minimize", *args)
    result["found"] = [(f["task"], f["field"] or f["part"]) for f in result["fields"]]
    result["kept"] = [task["task"] for task in result["tasks"]]
    return result


@pytest.mark.parametrize("with_good", [False, True])
@pytest.mark.parametrize(
    ("task", "field", "value", "failure"),
    [
        (700, FLYING, 1, "hang"),
        (0, PAD_TOP, 1, "wrong output"),
        (1182, "DPU_BS_OW_CFG.SIZE_E_0", 2, "wrong output"),
        (431, "DPU_OUT_CVT_OFFSET.OUT_CVT_OFFSET", 1, "wrong output"),
        (17, "CNA_DATA_SIZE1.DATAIN_CHANNEL", 32, "unsupported"),
        (500, "DPU_DST_BASE_ADDR.DST_BASE_ADDR", 0x1000, "hang"),
    ],
)
def test_one_bad_field_in_1183_tasks(task, field, value, failure, with_good, good, tmp_path):
    bad = plant(good, good.with_name("bad.jsonl"), (task, field, value))
    small = tmp_path / "small.jsonl"
    result = minimize(*[good][:with_good], bad, "-o", small)
    assert (result["failure"], result["found"], result["kept"]) == (
        failure,
        [(task, field)],
        [task],
    )
    print(result["replays"], "replays")
    assert result["replays"] <= 40 and result["oracle"] == "model"
    rkre("replay", small, status=1)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 16384


def test_among_thousands_of_harmless_differences(good):
    def edit(line, words):
        set_field(words, "CNA_CONV_CON2.FEATURE_GRAINS", 3 + line["index"] % 5)
        set_field(words, "CNA_CBUF_CON0.DATA_BANK", 2)
        set_field(words, "CNA_CBUF_CON0.WEIGHT_BANK", 10)
        if line["index"] == 911:
            set_field(words, "DPU_BS_OW_CFG.SIZE_E_1", 3)

    result = minimize(good, edit_capture(good, good.with_name("bad.jsonl"), edit))
    assert result["found"] == [(911, "DPU_BS_OW_CFG.SIZE_E_1")] and result["replays"] <= 40


def test_two_faults_are_both_found(good):
    bad = plant(good, good.with_name("bad.jsonl"), (20, PAD_TOP, 1), (800, FLYING, 1))
    assert minimize(good, bad)["found"] == [(20, PAD_TOP), (800, FLYING)]


def test_two_fields_that_fail_only_together(tmp_path):
    good = lint_jobs.gemm().raw({0x4044: 0}).save(tmp_path / "good.jsonl")
    bad = lint_jobs.gemm().raw({0x4040: 0x20050, 0x4044: 5}).save(tmp_path / "bad.jsonl")
    found = {field for _, field in minimize(good, bad)["found"]}
    assert {"DPU_BS_CFG.BS_BYPASS", "DPU_BS_CFG.BS_ALU_BYPASS"} <= found


def test_a_missing_link_keeps_both_tasks(good, tmp_path):
    def edit(line, words):
        words[-4] *= line["index"] != 600

    bad = edit_capture(good, good.with_name("bad.jsonl"), edit)
    assert minimize(good, bad)["found"] == [(600, "trailer word")]
    result = minimize(bad, "-o", tmp_path / "small.jsonl", "--max-replays", 10)
    assert result["kept"] == [600, 601] and result["exhausted"] and result["replays"] == 10
    assert "[missing-link]" in rkre("lint", tmp_path / "small.jsonl", status=1).stdout


def test_a_word_that_only_one_capture_has(tmp_path):
    good = synth(tmp_path / "good.jsonl", "int4", 5, 64, 64)

    def drop(line, words):
        if line["index"] == 0:
            words[:] = [word for word in words if word & 0xFFFF != 0x4024]

    def add(line, words):
        if line["index"] == 0:
            words.insert(-4, write(0x1068, 1))

    for edit, register in ((drop, "0x4024"), (add, "0x1068")):
        result = minimize(good, edit_capture(good, tmp_path / "bad.jsonl", edit))
        assert [(f["task"], f["register"]) for f in result["fields"]] == [(0, register)]


def test_buffers_at_other_addresses_are_no_difference(tmp_path):
    good = lint_jobs.gemm().save(tmp_path / "good.jsonl")
    moved = lint_jobs.gemm().set(
        CNA__PAD_TOP=1, FEATURE_BASE_ADDR=lint_jobs.npu_tasks.FEATURES + 0x8000
    )
    moved.sizes[lint_jobs.npu_tasks.FEATURES + 0x8000] = moved.sizes.pop(
        lint_jobs.npu_tasks.FEATURES
    )
    assert minimize(good, moved.save(tmp_path / "bad.jsonl"))["found"] == [(0, PAD_TOP)]


def test_words_are_dropped_from_a_lone_task(tmp_path):
    bad = plant(
        synth(tmp_path / "good.jsonl", "int8", 4, 32, 32), tmp_path / "bad.jsonl", (0, FLYING, 1)
    )
    result = minimize(bad, "-o", tmp_path / "small.jsonl")
    assert result["words"] < 40
    assert "FLYING_MODE" in rkre("replay", tmp_path / "small.jsonl", status=1).stdout


def test_a_delta_keeps_the_tasks_that_it_inherits_from(tmp_path):
    job = lint_jobs.gemm().again(5).delta().raw({0x400C: 5}).delta()
    result = minimize(job.save(tmp_path / "job.jsonl"))
    assert result["kept"][-1] == 6 and 2 <= len(result["kept"]) <= 3


def test_later_submits_and_other_cores_go(tmp_path):
    good = synth(tmp_path / "good.jsonl", "int4", 30, 64, 64, "--cores", 3)
    last = max(line["index"] for line in read_lines(good) if line.get("event") == "task")
    lines = read_lines(plant(good, tmp_path / "bad.jsonl", (last - 1, FLYING, 1)))
    first = read_lines(good)[:-1]
    start = next(i for i, line in enumerate(lines) if line.get("event") == "submit")
    second = [line for line in lines[start:] if line["event"] in ("submit", "task", "end")]
    second[0]["id"] = 1
    result = minimize(lint_jobs.write_lines(tmp_path / "both.jsonl", first + second))
    assert result["tasks"] == [{"submit": 1, "task": last - 1}] and result["found"] == [
        (last - 1, FLYING)
    ]


def test_by_a_lint_rule_with_no_replay(good):
    bad = plant(good, good.with_name("bad.jsonl"), (77, "CNA_CBUF_CON0.FC_DATA_BANK", 1))
    result = minimize(bad, "--lint", "fc-data-bank")
    assert (result["found"], result["replays"]) == ([(77, "CNA_CBUF_CON0.FC_DATA_BANK")], 0)


def test_through_a_device_node(good):
    bad = plant(good, good.with_name("bad.jsonl"), (700, FLYING, 1))
    done = rkre("run", "--", RKRE, "minimize", "--json", bad, "--device", "/dev/dri/card1")
    result = json.loads(done.stdout)
    assert result["fields"][0]["field"] == FLYING and result["replays"] <= 40


def test_what_cannot_be_minimized(good, tmp_path):
    assert "does not fail" in rkre_error("minimize", good)
    assert "does not fail" in rkre_error("minimize", good, good)
    assert "cannot be paired" in rkre_error(
        "minimize", synth(tmp_path / "one.jsonl", "int8", 4, 32, 32), good
    )
