"""explain on the lines that people have reported, as they arrive."""

import pytest
from lint_jobs import gemm
from npu_tasks import OUTPUT
from support import ROOT, rkre, rkre_error, rkre_json

OVERFLOW = "E RKNN: [08:13:21.262] REGTASK: The bit width of field value exceeds the limit, "
WAIT = "RKNPU: failed to wait job, task counter: {}, flags: 0x5, ret = {}, elapsed time: {}us"
SUBMIT = (
    "E RKNN: [14:38:08.865] failed to submit!, op id: 0, op name: MatMul, flags: 0x5, "
    "task start: {}, task number: {}, run task counter: {}, int status: {}, please try updating"
)
STATE = (
    "irq status: 0x0, raw status: {}, require mask: {}, task counter: 0x0, elapsed time: 6359758us"
)


def explain(log, *options):
    """The one explanation, with all its words as `text`."""
    (found,) = rkre_json("explain", *options, input=log + "\n")
    words = [found["summary"], *(note["text"] for note in found["notes"])]
    plain = rkre("explain", *options, input=log).stdout
    assert all(part in plain for part in words)
    return found | {"text": " ".join(words)}


def test_a_notch_that_does_not_fit():
    found = explain(
        OVERFLOW + "target: v2, offset: 0x4038, shift = 16, limit: 0x1fff, value: 0x4210"
    )
    assert (found["soc"], found["field"]) == ("rk3588", "DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_1")
    assert (found["bits"], found["size"]) == (13, 16912)
    assert "16912 does not fit" in found["text"] and "row pitch of the output" in found["text"]


def test_a_width_that_is_stored_minus_one():
    found = explain(
        OVERFLOW + "target: v2, offset: 0x500c, shift = 0, limit: 0x1fff, value: 0x20cf"
    )
    assert found["field"] == "DPU_RDMA_RDMA_DATA_CUBE_WIDTH.WIDTH"
    assert "stored minus one" in found["text"] and "8400, where 8192 is the most" in found["text"]


@pytest.mark.parametrize(
    ("rest", "field", "words"),
    [
        ("v2, offset: 0x5048, shift = 19", "DPU_RDMA_RDMA_SRC_DMA_CFG.LINE_NOTCH_ADDR", "input"),
        ("f2, offset: 0x4024, shift = 0", "DPU_DATA_CUBE_HEIGHT.HEIGHT", "RK3576"),
        ("lite, offset: 0x4030, shift = 0", "DPU_DATA_CUBE_WIDTH.WIDTH", "RK3566/8"),
        ("z9, offset: 0x4030, shift = 0", None, "has no dictionary"),
        ("v2, offset: 0x4ff0, shift = 0", None, "which the dictionary lacks"),
    ],
)
def test_other_fields_and_families(rest, field, words):
    found = explain(f"{OVERFLOW}target: {rest}, limit: 0x1fff, value: 0x2400")
    assert found.get("field") == field and words in found["text"]


def test_messages_that_were_shortened_in_quoting():
    found = explain("REGTASK: … target: v2, offset: 0x500c, shift = 0, value: 0x20cf")
    assert found["count"] == 1 and "8400, where 8192 is the most" in found["text"]
    found = explain("RKNPU: job timeout … raw status: 0xc0000000, require mask: 0x300")
    assert found["count"] == 1 and "bits 30 and 31" in found["text"]
    assert explain(STATE.format("0xc0000000", "0x300"))["count"] == 1
    assert rkre_json("explain", input="D RKNN: REGTASK: 12 tasks\n") == []


def test_a_failed_submit():
    found = explain(SUBMIT.format(0, 1, 0, "0x200"))
    assert "PC mode with ping-pong" in found["text"] and "DPU group 1 finished" in found["text"]
    assert "points at task 427" in explain(SUBMIT.format(420, 18, 7, 0))["text"]


@pytest.mark.parametrize("start", ["RKNPU: \tcore 0 ", "RKNPU: job timeout, flags: 0x0, "])
def test_a_timeout_with_the_top_bits_set(start):
    text = explain(start + STATE.format("0xc0000000", "0x300"))["text"]
    assert "no task finished" in text
    assert "bits 30 and 31 are undocumented, and mean neither done" in text
    assert all(f"[{rule}]" in text for rule in ("missing-trailer", "reader-unfed", "wrong-soc"))


def test_other_statuses():
    assert "DMA read error" in explain(STATE.format("0x1000", "0x300"))["text"]
    text = explain(STATE.format("0x400", "0x300"))["text"]
    assert "PPU group 0 finished" in text and "[interrupt-mask]" in text
    assert "[missing-link]" in explain(WAIT.format(1, 0, 6252728))["text"]


@pytest.mark.parametrize(
    "line",
    [
        WAIT.format(74, -512, 13624),
        "RKNPU: job abort, flags: 0x0, ret: -512, elapsed time: 13624us",
    ],
)
def test_a_signal_is_not_a_timeout(line):
    found = explain("[Wed Apr  1 10:09:24 2026] " + line)
    assert found["kind"] == "interrupted" and "13.6 ms. This is not a timeout" in found["text"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("E RKNN: failed to allocate handle, ret: -1, errno: 14, errstr: Bad address", "4 GiB"),
        ("E RKNN: failed to convert handle(1020) to fd, ret: -1, errno: 24", "ulimit"),
        ("E/RKNN: failed to malloc npu memory, size: 4022861824, flags: 0x2", "3836 MiB"),
        ("E RKNN: failed to open rknpu module, need to insmod rknpu dirver!", "no rknpu device"),
        ("E RKNN: [01:24:27.170] Invalid RKNN model version 6", "newer"),
        ("rocket fdab0000.npu: NPU job timed out", "told that the job succeeded"),
        (
            "rk_iommu fdab9000.iommu: Page fault at 0x0000000000000040 of type read",
            "never relocated",
        ),
        (
            "rk_iommu 27920f00.iommu: Page fault at 0x0000000002010040 of type read",
            "another device",
        ),
        ("RKNPU: job commit failed", "without ever being started"),
        ("RKNPU: soft reset, num: 6", "consequence"),
    ],
)
def test_other_messages(line, words):
    assert words in explain(line)["text"]


@pytest.mark.parametrize(
    "dress",
    [
        "\x1b[31m{}\x1b[0m\r",
        "> {}",
        "Dec 25 06:11:22 board kernel: [  605.159276] {}",
        "09-14 08:45:03.277  6912  6912 {}",
        '{{"log":"{}\\n","stream":"stderr"}}',
    ],
)
def test_prefixes_colours_and_repeats(dress):
    lines = [dress.format(WAIT.format(3, 0, 6000000 + i)) for i in range(50)]
    found = explain("starting\n" + "\n".join(lines))
    assert (found["kind"], found["line"], found["count"], found["task_counter"]) == (
        "timeout",
        2,
        50,
        3,
    )


def test_lines_that_were_wrapped_or_run_together():
    rest = "target: v2, offset: 0x500c,{}shift = 0, limit: 0x1fff, value: 0x20cf"
    assert explain(OVERFLOW + rest.format("\n    "))["size"] == 8400
    assert explain((OVERFLOW + rest.format(" ") + " ") * 3)["count"] == 3


def test_a_log_in_utf16(tmp_path):
    (tmp_path / "log").write_text(WAIT.format(3, 0, 6000000), encoding="utf-16")
    assert rkre_json("explain", tmp_path / "log")[0]["task_counter"] == 3


def test_the_sample_log():
    kinds = [found["kind"] for found in rkre_json("explain", ROOT / "tests/samples/failures.log")]
    assert kinds[:3] == ["field-overflow", "field-overflow", "submit-failed"] and len(kinds) == 9


def test_lines_about_other_things(tmp_path):
    done = rkre("explain", input="mmc0: soft reset\nfailed to submit urb\nirq status: 3\n")
    assert done.stdout == "" and "found no message" in done.stderr
    assert "cannot open" in rkre_error("explain", tmp_path / "absent")


def test_control_codes_do_not_reach_the_terminal():
    done = rkre("explain", input=SUBMIT.format(0, 1, 0, 0).replace("MatMul", "\x1b]0;x\x07\x9b2J"))
    assert done.stdout and not {"\x1b", "\x07", "\x9b"} & set(done.stdout)


@pytest.fixture
def stalls_at_2(tmp_path):
    job = gemm().again(2).set(MRDMA_DISABLE=0).again().set(MRDMA_DISABLE=1)
    job.after = [{"event": "done", "submit": 0, "errno": 110, "task_counter": 2}]
    return job.save(tmp_path / "job.jsonl")


@pytest.mark.parametrize("line", [SUBMIT.format(0, 4, 2, 0), WAIT.format(2, 0, 6000000)])
def test_a_capture_names_the_stalled_task(line, stalls_at_2):
    found = explain(line, "--capture", stalls_at_2)
    assert (found["submit"], found["task"]) == (0, 2)
    assert "int8 GEMM 4x32x32" in found["text"] and "MRDMA_DISABLE" in found["text"]
    assert "[missing-trailer]" not in found["text"]


def test_a_capture_of_something_else(stalls_at_2):
    assert (
        "No task in the capture fits"
        in explain(SUBMIT.format(9, 30, 2, 0), "-c", stalls_at_2)["text"]
    )


def test_a_capture_alone(stalls_at_2):
    (found,) = rkre_json("explain", stalls_at_2)
    assert found["task"] == 2 and "[reader-unfed]" in found["notes"][-1]["text"]


def test_a_page_fault_is_traced_to_its_task(tmp_path):
    path = gemm().again().set(DPU__DST_BASE_ADDR=OUTPUT + 4000).save(tmp_path / "job.jsonl")
    line = f"rk_iommu fdab9000.iommu: Page fault at {OUTPUT + 4096:#018x} of type write"
    found = explain(line, "--capture", path)
    assert found["task"] == 1 and "[buffer-overrun]" in found["text"]
