"""The listing, its filters, and assembling it again."""

import json
import os
import random
import re
import subprocess

import pytest
from dump_formats import raw, word, words_of
from support import RKRE, ROOT, read_lines, rkre, rkre_error, rkre_json, write_lines

MARKER, START = 0x41 << 48, 0x81 << 48 | 0xD << 16 | 8
TRAILER = [0, word(0x14, 0), MARKER, START]


def synth(path, m, k, n, *options):
    rkre("synth", "--dtype", "int8", "-m", m, "-k", k, "-n", n, "-o", path, *options)
    return path


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return synth(tmp_path_factory.mktemp("small") / "gemm.jsonl", 4, 32, 32, "--seed", 1)


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    path = synth(tmp_path_factory.mktemp("chain") / "gemm.jsonl", 700, 2048, 32, "--seed", 1)
    assert len(words_of(path)) > 3
    return path


def capture_of(path, tasks, **submit):
    lines = [
        {"event": "task", "index": i, "amount": max(len(words) - 4, 0), "address": hex(4096 * i)}
        | {"words": " ".join(f"{entry:016x}" for entry in words)}
        for i, words in enumerate(tasks)
    ]
    head = {"event": "submit", "tasks": len(tasks), "slots": [[0, len(tasks)]] + [[0, 0]] * 4}
    return write_lines(
        path, [{"rkre": 1, "soc": "rk3588"}, head | submit, *lines, {"event": "end"}]
    )


def listing(*args):
    return rkre("dump", *args).stdout


def lines_with(text, name):
    return [line for line in text.splitlines() if name in line]


def test_the_listing_names_the_task_its_fields_and_its_buffers(small):
    text = listing(small)
    assert "task 0, core 0: int8 GEMM 4x32x32, row-major" in text
    assert re.search(r"0x1040 CNA_CBUF_CON0 +0x000000b1 WEIGHT_BANK=11 DATA_BANK=1", text)
    assert "FEATURE_BASE_ADDR=a+0x0" in text and "DST_BASE_ADDR=c+0x0" in text
    assert "OUT_PRECISION=4 (int32)" in text and "DATAOUT_CHANNEL=31 (32)" in text
    assert "WEIGHT_REUSE" not in text and "WEIGHT_REUSE=0" in listing("--zeros", small)
    assert "\x1b" not in text


def test_json_has_an_object_for_each_task_that_runs(tmp_path):
    tasks = [[word(0x1040, i), *TRAILER] for i in range(4)]
    slots = [[2, 2], [0, 1], [1, 1], [0, 0], [0, 0]]
    path = capture_of(tmp_path / "c.jsonl", tasks, id=7, core_mask=3, slots=slots)
    assert rkre_json("dump", path) == [
        {"submit": 7, "core": core, "task": i, "words": " ".join(f"{x:016x}" for x in tasks[i])}
        for core, i in [(0, 2), (0, 3), (1, 0)]
    ]
    assert [task["task"] for task in rkre_json("dump", "--core", 1, path)] == [0]


def test_of_two_writes_the_later_is_shown_in_effect(tmp_path):
    words = [word(0x1040, 0xA2), word(0x1044, 1), word(0x1040, 0xB1), *TRAILER]
    first, second = lines_with(listing(capture_of(tmp_path / "c.jsonl", [words])), "CBUF_CON0")
    assert "DATA_BANK=2" in first and "overwritten by word 2" in first
    assert "DATA_BANK=1" in second and "in effect" in second
    [task] = rkre_json("dump", "-f", "DATA_BANK", tmp_path / "c.jsonl")
    assert task["fields"] == {"CNA_CBUF_CON0.DATA_BANK": 1}


def test_odd_words_are_shown_for_what_they_are(tmp_path):
    words = [word(0x13F0, 5), word(0x1040, 1 << 31), 0xB11040, word(0x1070, 0x1000), *TRAILER]
    text = listing(capture_of(tmp_path / "c.jsonl", [words]))
    assert re.search(r"0x13f0 \(unknown\) +0x00000005", text)
    assert "unknown bits 0x80000000" in text and "target 0x0000 is not this block's" in text
    assert "0x1000 (in no buffer)" in text


def test_filters(chain):
    assert [task["task"] for task in rkre_json("dump", "-t", "0,2-3", chain)] == [0, 2, 3]
    assert "no task that runs matches" in listing("--submit", "1-", chain)
    words = re.findall(r"0x(\w)\w{3} \w", listing("--block", "core,DPU", "-t", 0, chain))
    assert set(words) == {"3", "4"}
    shown = lines_with(listing("-f", "WEIGHT_REUSE", "-t", 0, chain), "CNA_")
    assert len(shown) == 1 and shown[0].endswith(" WEIGHT_REUSE=0")
    assert "0x1040" not in listing("--brief", chain)
    assert "there are PC, CNA" in rkre_error("dump", "--block", "GPU", chain)
    assert "range" in rkre_error("dump", "--task", "3-1", chain)
    assert "do not go together" in rkre_error("dump", "--asm", "--changed", chain)


def test_changed_fields_only(tmp_path):
    tasks = [[word(0x1040, split), word(0x1044, 1), *TRAILER] for split in (0xB1, 0x2B1, 0x2B1)]
    first, second, third = listing("-c", capture_of(tmp_path / "c.jsonl", tasks)).split("  task")[
        1:
    ]
    assert "DATA_ENTRIES=1" in first
    assert re.findall(r"\w+=\w+", second) == ["FC_DATA_BANK=2"]
    assert len(third.splitlines()) == 1


def test_a_field_that_a_task_does_not_write_is_shown_as_inherited(tmp_path):
    tasks = [[word(0x1044, 7), *TRAILER], [word(0x1044, 8), *TRAILER], TRAILER]
    text = listing("-t", 2, "-f", "DATA_ENTRIES", capture_of(tmp_path / "c.jsonl", tasks))
    assert "DATA_ENTRIES=7  [inherited]" in text


def test_lut_uploads_are_folded(tmp_path):
    upload = [word(0x4104, i) for i in range(513)]
    words = [word(0x4100, 0x20000), *upload, word(0x4100, 0x30000), *upload, *TRAILER]
    path = capture_of(tmp_path / "c.jsonl", [words])
    assert len(lines_with(listing(path), "513 entries: 0x0000 0x0001 0x0002 ... 0x01fe")) == 2
    assert "overwritten" not in listing(path)
    assert len(lines_with(listing("--unfold", path), "0x4104")) == 1026
    assert reassembled(path, tmp_path) == [words]


def test_text_from_a_capture_cannot_reach_the_terminal(small, tmp_path):
    lines = read_lines(small)
    lines[0] |= {"source": "a\x1b[2J", "notes": ["b\x07\n.soc x"]}
    for line in lines:
        if line.get("event") == "buffer":
            line["role"] = "\x1b]0;d\n#"
    path = write_lines(tmp_path / "c.jsonl", lines)
    for options in ([], ["--asm"]):
        done = rkre("dump", *options, path)
        assert "DATA_BANK" in done.stdout
        assert not re.search(r"[\x00-\x09\x0b-\x1f]", done.stdout + done.stderr)
    lines[0]["labels"] = {"c\x1b": 1}
    assert "'c\\x1b'" in rkre("dump", write_lines(path, lines), status=2).stderr


def test_a_closed_pipe_ends_the_listing_quietly(tmp_path):
    path = capture_of(tmp_path / "c.jsonl", [[word(0x1040, 0xB1)] * 100] * 500)
    with subprocess.Popen([RKRE, "dump", path], stdout=-1, stderr=-1) as process:
        assert b"RK3588" in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def reassembled(path, folder):
    (folder / "listing.s").write_text(listing("--asm", path))
    rkre("asm", folder / "listing.s", "-o", folder / "again.jsonl")
    return words_of(folder / "again.jsonl")


def test_a_listing_assembles_to_the_same_jobs(chain, tmp_path):
    assert reassembled(chain, tmp_path) == words_of(chain) == words_of(tmp_path / "listing.s")

    def jobs(path):
        return [x for x in read_lines(path)[1:] if x["event"] in ("buffer", "submit", "task")]

    assert jobs(tmp_path / "again.jsonl") == jobs(chain)
    words = sum(words_of(chain), [])
    rkre("asm", tmp_path / "listing.s", "--format", "bin", "-o", tmp_path / "words")
    assert (tmp_path / "words").read_bytes() == raw(words)
    text = rkre("asm", "--format", "hex", "-", input=listing("--asm", chain)).stdout
    assert [int(line, 16) for line in text.split()] == words


@pytest.mark.parametrize("soc", ["rk3588", "rk3576", "rk3568"])
def test_any_words_survive_the_round_trip(soc, tmp_path):
    draw = random.Random(soc)
    registers = json.loads((ROOT / "dict" / soc / "registers.json").read_text())["registers"]
    offsets = [int(r["offset"], 16) for r in registers if int(r["offset"], 16) < 0x8000]

    def any_word():
        value = draw.choice([draw.getrandbits(32), draw.getrandbits(4), 0xFFFFFFFF])
        sound = word(draw.choice(offsets), value)
        return draw.choice([sound] * 8 + [draw.getrandbits(64), 0, word(0x10, 4096), *TRAILER])

    tasks = [[any_word() for _ in range(draw.choice([1, 5, 300, 700]))] for _ in range(60)]
    lines = read_lines(capture_of(tmp_path / "c.jsonl", tasks, task_number=60))
    lines[0]["soc"] = soc
    lines[3]["amount"] = 1000
    assert reassembled(write_lines(tmp_path / "c.jsonl", lines), tmp_path) == tasks


def edit(capture, text, folder):
    rkre("asm", "-", "--base", capture, "-o", folder / "edited.jsonl", input=text)
    return folder / "edited.jsonl"


def test_an_edit_runs_on_the_contents_of_the_original(small, tmp_path):
    text = listing("--asm", small)
    rkre("replay", edit(small, text, tmp_path))
    padded = re.sub(r"CNA_PAD_CON0 +0", "pad_con0 pad_top=1  # an experiment", text)
    edited = edit(small, padded, tmp_path)
    changes = set(words_of(edited)[0]) - set(words_of(small)[0])
    assert changes == {word(0x1068, 1)}
    rkre("replay", edited, status=1)


def test_a_listing_of_one_task_edits_that_task_alone(chain, tmp_path):
    text = listing("--asm", "-t", 1, chain).replace("  .trailer", "0x3030 0\n.trailer")
    before, after = words_of(chain), words_of(edit(chain, text, tmp_path))
    assert after[1] == [*before[1][:-4], word(0x3030, 0), *before[1][-4:]]
    assert after[:1] + after[2:] == before[:1] + before[2:]


def test_tasks_that_grow_are_moved_and_linked_again(chain, tmp_path):
    text = listing("--asm", chain).replace("  .trailer", ".nop\n" * 30 + ".trailer")
    edited = edit(chain, text, tmp_path)
    tasks = [line for line in read_lines(edited) if line.get("event") == "task"]
    first, second = (int(task["address"], 16) for task in tasks[:2])
    assert second >= first + 8 * (tasks[0]["amount"] + 4)
    assert words_of(edited)[0][-4:-2] == [
        word(0x10, second),
        word(0x14, (tasks[1]["amount"] + 3) // 2),
    ]
    rkre("replay", edited)


def test_a_listing_written_by_hand():
    text = (
        "\ufeffCBUF_CON0 0xb0 DATA_BANK=1\r\n0x100c\tIN_PRECISION=fp16\nDMA_CON2 SURF_STRIDE=-3\n"
    )
    words = rkre("asm", "--format", "hex", "-", input=text).stdout.split()
    assert words == ["0201000000b11040", "020100000020100c", "02010ffffffd1080"]


def test_the_sample_listing_still_assembles():
    [words] = words_of(ROOT / "tests" / "samples" / "listing-1.s")
    assert word(0x1040, 0xB1) in words and words[-4:] == TRAILER


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("CBUF_CON0 DATA_BANK=16", "DATA_BANK: 16 is not between 0 and 15"),
        ("CBUF_CON0 DATA_BANKS=1", "has no field 'DATA_BANKS'"),
        ("CBUF_CON0 DATA_BANK = 1", "not a number"),
        ("CBUF_CON9 0", "CBUF_CON9"),
        ("CBUF_CON0", "needs a value"),
        ("0x1070 buf4+8", "names no buffer"),
        ("0x0010 PC_SOURCE_ADDR=8", "multiple of 16"),
        ("0x1040 next", "only the link"),
        (".word 0x10000000000000000", "16 hex digits"),
        (".task speed=1", "speed=1"),
        (".rkre 3", "version 3"),
        (".align 8", "no directive"),
    ],
)
def test_a_mistake_is_named_with_its_line(line, cause, tmp_path):
    (tmp_path / "bad.s").write_text(f"# a comment\n{line}\n")
    message = rkre_error("asm", tmp_path / "bad.s", "-o", tmp_path / "out.jsonl")
    assert "bad.s: line 2: " in message and cause in message
    assert os.listdir(tmp_path) == ["bad.s"]


@pytest.mark.parametrize("layout", ["normal", "native"])
def test_one_row_has_both_layouts(layout, tmp_path):
    path = synth(tmp_path / "row.jsonl", 1, 64, 64, "--layout", layout)
    assert "int8 GEMM 1x64x64, row-major or native" in rkre("dump", "--brief", path).stdout
