"""What works on other people's boards passes here, and the verdict says what was assumed."""

import json
import shutil
import sys

import pytest
from support import ROOT, read_lines, rkre, rkre_error, rkre_json

pytestmark = pytest.mark.skipif(sys.maxsize < 2**32, reason="the clients use 64-bit layouts")

# The driver, the habit, what the model assumes for it, and what is warned of.
HABITS = [
    ("rknpu", "none", "", ""),
    ("rknpu", "own_libc_handle", "", ""),
    ("rknpu", "no_marker", "no-marker", "missing-trailer"),
    ("rocket", "no_marker", "no-marker", "missing-trailer"),
    ("rknpu", "stray_target", "stray-word", "target-mismatch"),
    ("rknpu", "unwritten_converter", "unwritten-converter", "leftover-register"),
    ("rknpu", "unwritten_stages", "unwritten-stage", "leftover-register"),
    ("rknpu", "unwritten_width", "unwritten-size", "leftover-register"),
    ("rknpu", "unwritten_reader", "unwritten-reader", "leftover-register reader-unfed"),
    ("rknpu", "idle_reader", "idle-reader", "reader-unfed"),
    ("rknpu", "operand_per_channel", "reader-mode-counts", ""),
    ("rknpu", "equal_in_a_maximum", "equal-without-binary", ""),
    ("rknpu", "narrowing_beside_fp32", "", ""),
    ("rknpu", "narrowing_beside_fp32_sums", "fp32-stays-fp32", ""),
    ("rknpu", "between_lut_entries", "", ""),
    ("rknpu", "wide_lut_range", "wide-lut-range", ""),
    ("rknpu", "lut_under_pingpong", "lut-under-pingpong", "lut-pingpong"),
    ("rknpu", "no_writer_channels", "sizes-disagree", "size-mismatch"),
    ("rknpu", "too_many_weight_bytes", "sizes-disagree", "size-mismatch"),
    ("rocket", "unfetched_rows", "sizes-disagree", "size-mismatch surface-stride"),
    ("rknpu", "overlapping_surfaces", "overlapping-output", "output-overlap"),
    ("rknpu", "nan_as_a_number", "exponent-bits", ""),
    ("rknpu", "too_many_grains", "", "field-overflow"),
    ("rocket", "too_many_rows", "", "field-overflow"),
    ("rocket", "zero_rows_past_the_banks", "zero-rows-discarded", "cbuf-overflow"),
    ("rknpu", "zero_windows_past_the_banks", "zero-rows-discarded", "cbuf-overflow"),
    ("rocket", "short_group", "", ""),
    ("rocket", "half_a_pad_value", "", ""),
    ("rocket", "halved_sums", "", ""),
    ("rocket", "live_links", "", ""),
    ("rknpu", "pool_with_extra_words", "stray-word early-enable", "unknown-bits"),
    ("rocket", "pool", "", "rocket-pooling timeout"),
]


def program(driver, *habits):
    return "--driver", driver, "--", sys.executable, ROOT / "tests/habits.py", driver, *habits


@pytest.fixture
def ci(tmp_path):
    """Runs habits as the manual's recipe does. Gives what was printed, and the log."""

    def run(driver, habits, *options, status=0):
        recipe = ("--lint", "--fail-on-fault", "--log", tmp_path / "log", *options)
        done = rkre("run", *recipe, *program(driver, *habits.split()), status=status)
        return done.stderr, read_lines(tmp_path / "log")

    return run


def rules(log, *kinds):
    return {line["rule"] for line in log if line.get("kind") in kinds}


@pytest.mark.parametrize(("driver", "habit", "assumed", "warned"), HABITS)
def test_a_habit_passes(ci, driver, habit, assumed, warned):
    printed, log = ci(driver, habit)
    assert (log[-1]["verdict"], log[-1]["errors"]) == ("passed", 0)
    assert set(log[-1].get("assumptions", ())) == rules(log, "assumption") == set(assumed.split())
    assert rules(log, "finding", "fault") == set(warned.split())
    assert all(name in printed.splitlines()[-1] for name in assumed.split())
    assert bool(printed) == bool(assumed or warned)


@pytest.mark.parametrize(
    ("habit", "cause"),
    [
        ("rows_lost", "error: CNA_DATA_SIZE0.DATAIN_HEIGHT"),
        ("short_group_padded", "N = 10 is not a multiple of 32, but the weights seem padded"),
        ("pool_twice_in_a_job", "would hang"),
    ],
)
def test_the_harmful_twin_of_a_habit_fails(ci, habit, cause):
    assert cause in ci("rocket", habit, status=1)[0]


@pytest.mark.parametrize(
    "habit", ["values_past_the_banks", "border_past_the_banks", "nothing_before_the_lost_rows"]
)
def test_rows_past_the_banks_fail_unless_they_are_spare(ci, habit):
    printed, log = ci("rocket", habit, status=1)
    errors = {line["rule"] for line in log if line.get("severity") == "error"}
    assert errors == {"cbuf-overflow", "wrong-data"}
    assert "only 4 of 7 rows fit" in printed and "Traceback" not in printed


def test_a_hang_that_a_program_relies_on_fails_until_it_is_accepted(ci):
    _, log = ci("rocket", "throwaway_addition", status=1)
    errors = [(line["rule"], line["submit"]) for line in log if line.get("severity") == "error"]
    assert errors == [("hang", 2)]
    _, log = ci("rocket", "throwaway_addition", "--ignore", "hang")
    assert (log[-1]["verdict"], log[-1]["accepted"]) == ("passed", 1)


def test_a_strict_model_refuses_all_that_is_not_accepted(ci):
    printed, log = ci("rocket", "no_marker", "--strict-model", status=1)
    assert "unsupported" in printed and "no-marker" in printed and log[-1]["verdict"] == "failed"
    printed, _ = ci("rocket", "no_marker", "--strict-model", "--ignore", "no-marker")
    assert printed.endswith("oracle: model, assuming no-marker\n")


def test_repeats_are_folded_and_leave_room_for_a_hang(ci):
    printed, log = ci("rocket", "no_marker " * 120 + "hang", status=1)
    lines = printed.splitlines()
    assert len(lines) < 10 and any("submit 120 would hang" in line for line in lines)
    assert "119 more like" in printed and "assumed in 120 tasks" in printed
    (hang,) = (line for line in log if line.get("kind") == "fault")
    assert (hang["rule"], hang["submit"], hang["task"]) == ("hang", 120, 0)
    assert hang["field"] == "DPU_BS_OW_CFG.SIZE_E_0"
    assert log[0] == {"rkre_log": 1, "soc": "rk3588", "driver": "rocket"}
    assert (log[-1]["warnings"], log[-1]["assumptions"]) == (120, {"no-marker": 120})


def test_a_baseline_accepts_what_it_holds_and_no_more(ci, tmp_path):
    ci("rocket", "no_marker hang", status=1)
    baseline = ("--baseline", shutil.copy(tmp_path / "log", tmp_path / "accepted"))
    printed, log = ci("rocket", "none hang no_marker hang", *baseline)
    assert len(printed.splitlines()) == 1 and "accepted" in printed and "no-marker" in printed
    assert all(line["accepted"] for line in log[1:-1])
    printed, _ = ci("rocket", "hang other_hang", *baseline, "--ignore", "missing-trailer", status=1)
    assert printed.count("would hang") == 1 and "start word" in printed


def test_a_baseline_may_be_a_list_as_people_type_it(ci, tmp_path):
    text = "\ufeff# known\r\n\r\nHANG\r\n[size-e]\tdpu_bs_ow_cfg.size_e_0  # ours\r\n"
    (tmp_path / "list").write_bytes(text.encode())
    assert ci("rocket", "hang", "--baseline", tmp_path / "list")[1][-1]["accepted"] == 2


def test_a_bad_baseline_gets_one_line(tmp_path):
    assert '"hangs"' in rkre_error("run", "--ignore", "hangs", "true")
    for text in ("hang\nhangs", "hang\nhang size-e", 'hang\n{"rule":', 'hang\n{"event": "end"}'):
        (tmp_path / "list").write_text(text)
        assert "list:2: " in rkre_error("run", "--baseline", tmp_path / "list", "true")
    assert "--virtual" in rkre_error("trace", "--ignore", "hang", "-o", tmp_path / "out", "true")


def test_a_trace_of_a_habit_replays_under_its_assumption(tmp_path):
    capture, log = tmp_path / "out.jsonl", tmp_path / "log"
    client = program("rknpu", "own_libc_handle", "no_marker")
    rkre("trace", "--virtual", "--log", log, "-o", capture, *client)
    assert read_lines(log)[-1]["assumptions"] == {"no-marker": 1}
    assert [each["verdict"] for each in rkre_json("replay", capture)] == ["same", "same"]
    assert "assuming no-marker" in rkre("replay", capture).stdout
    assert "no-marker" in rkre("replay", "--strict-model", capture, status=1).stdout


def test_a_program_that_gets_past_the_preloads_is_told_why():
    script = """
import ctypes, os
libc = ctypes.CDLL(None)
libc.dlmopen.restype = ctypes.c_void_p
own = ctypes.CDLL("own", handle=libc.dlmopen(ctypes.c_long(-1), b"libc.so.6", os.RTLD_NOW))
fd = os.open("/dev/dri/card1", os.O_RDWR)
exit(own.ioctl(fd, ctypes.c_ulong(0xC0086440), ctypes.create_string_buffer(8)) < 0)
"""
    printed = rkre("run", sys.executable, "-S", "-c", script, status=1).stderr
    assert "no ioctl of it reached the virtual rknpu" in printed and "dlmopen" in printed


def test_lint_lists_every_assumption():
    listed = json.loads((ROOT / "npu/model/assumptions.json").read_text())["assumptions"]
    printed = rkre("lint", "--assumptions").stdout.splitlines()
    assert [line for line in printed if line[:1].strip()] == [each["name"] for each in listed]
