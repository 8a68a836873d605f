"""`rkre diff`: a recorded capture against copies of it with one thing changed."""

import copy
import csv
import io
import json
import os
import random
import shutil

import jsonschema
import pytest
from support import (
    PUBLIC,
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
from vendor import older_runtime

SAMPLE = ROOT / "tests" / "samples" / "capture-1.jsonl"
ADDRESSES = (0x1070, 0x1110, 0x4020)
RECORDS, CODE, A, B, C = range(1, 6)


@pytest.fixture
def lines(tmp_path):
    """Two int8 4x32x32 jobs, as the recorder wrote them."""
    shutil.copy(f"{SAMPLE}.data", tmp_path)
    return read_lines(SAMPLE)


@pytest.fixture
def differences(tmp_path):
    def run(a, b, *options):
        files = [
            f if isinstance(f, os.PathLike) else write_lines(tmp_path / n, f)
            for n, f in (("a", a), ("b", b))
        ]
        done = rkre("diff", "--json", *options, *files, status=None)
        found = [json.loads(line) for line in done.stdout.splitlines()]
        assert done.returncode == any(not d["allowed"] for d in found), done.stderr
        return found

    return run


def brief(found):
    return [(d["name"], d["a"]["value"], d["b"]["value"]) for d in found]


def of(lines, kind, **members):
    return [e for e in lines if e.get("event") == kind and e | members == e]


def words(task):
    return [int(word, 16) for word in task["words"].split()]


def set_words(task, new):
    task |= {"words": " ".join(f"{word:016x}" for word in new), "amount": len(new) - 4}


def change(task, offset, function):
    def changed(word):
        return word & ~(0xFFFFFFFF << 16) | function(word >> 16 & 0xFFFFFFFF) << 16

    set_words(task, [changed(w) if w & 0xFFFF == offset and w else w for w in words(task)])


def synth(path, shape, *options):
    dtype, m, k, n = shape.split()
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
        "-o",
        path,
        *options,
    )
    return path


def test_the_version_1_sample_fits_the_schema_and_still_replays():
    schema = json.loads((ROOT / "docs" / "capture.schema.json").read_text())
    for line in read_lines(SAMPLE):
        jsonschema.validate(line, schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid({"event": "task", "words": "12"})
    rkre("replay", SAMPLE)
    done = rkre("diff", SAMPLE, SAMPLE)
    assert done.stdout.endswith("no differences; 2 of 2 pairs of tasks are equal\n")
    assert done.stderr == ""


def test_where_buffers_lie_and_unused_ones_are_no_difference(lines, differences):
    for event in lines[1:]:
        if "address" in event:
            event["address"] = hex(int(event["address"], 16) - 0x12340000)
        for key in "buffer", "task_buffer", *["id"] * (event["event"] in ("buffer", "free")):
            if key in event:
                event[key] = 20 - event[key]
        if event["event"] in ("buffer", "submit"):
            event["domain"] = 3
    for task in of(lines, "task"):
        for offset in ADDRESSES:
            change(task, offset, lambda address: address - 0x12340000)
    lines.insert(1, {"event": "buffer", "id": 99, "address": "0x1000", "size": 4096})
    lines.insert(2, {"event": "sync", "buffer": 99, "direction": 1, "size": 4096})
    assert differences(SAMPLE, lines) == []


def test_a_register_is_compared_field_by_field(lines, differences):
    change(of(lines, "task")[1], 0x1040, lambda value: 0xA2)
    found = differences(SAMPLE, lines)
    assert brief(found) == [
        ("CNA_CBUF_CON0.WEIGHT_BANK", "11", "10"),
        ("CNA_CBUF_CON0.DATA_BANK", "1", "2"),
    ]
    assert found[1] | {"part": "fields", "register": "0x1040", "field": "DATA_BANK"} == found[1]
    assert found[1]["b"] == {"value": "2", "submit": 1, "core": 0, "task": 0}


def test_no_flipped_bit_of_a_body_goes_unreported(lines, differences):
    rng, task = random.Random(1), of(lines, "task")[0]
    body = words(task)
    for position, word in enumerate(body[:-4]):
        if word & 0xFFFF in [later & 0xFFFF for later in body[position + 1 : -4]]:
            continue
        set_words(
            task, [*body[:position], word ^ 1 << 16 + rng.randrange(32), *body[position + 1 :]]
        )
        assert f"0x{word & 0xFFFF:04x}" in [d.get("register") for d in differences(SAMPLE, lines)]


def test_only_the_state_in_effect_counts(lines, differences):
    first, second = of(lines, "task")
    body = words(first)
    set_words(first, [body[0], 0x0201_00000077_1040, *reversed(body[1:-4]), *body[-4:]])
    assert differences(SAMPLE, lines, "--only", "words") == []
    assert brief(differences(SAMPLE, lines)) == [("task.amount", "104", "105")]
    set_words(second, [0x0201_00000005_1FF0, *(w & ~(0xFFFF << 48) for w in body[:-4]), *body[-4:]])
    names = [d["name"] for d in differences(SAMPLE, lines)]
    assert "0x1ff0" in names and "task.wrong_targets" in names


def test_addresses_are_buffer_and_offset(lines, differences):
    b_address = int(of(lines, "buffer", id=B)[0]["address"], 16)
    first, second = of(lines, "task")
    change(first, 0x4020, lambda address: address + 0x40)
    change(second, 0x1070, lambda address: b_address)
    assert brief(differences(SAMPLE, lines, "--only", "addresses")) == [
        ("DPU_DST_BASE_ADDR.DST_BASE_ADDR", "buf5+0x0", "buf5+0x40"),
        ("CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR", "buf3+0x0", "buf4+0x0"),
    ]


def test_an_equal_offset_past_a_shorter_buffer_is_a_difference_in_size(tmp_path, differences):
    whole = tmp_path / "whole.jsonl"
    rkre("synth", "--layout", "native", "-m", 5, "-k", 32, "-n", 20000, "-o", whole)
    short = read_lines(whole)
    of(short, "buffer", role="c")[0]["size"] = 4096
    short = [event for event in short if event.get("event") not in ("data", "sync")]
    for pair in (whole, short), (short, whole):
        found = differences(*pair, "--only", "words,buffers")
        assert [name for name, _, _ in brief(found)] == ["c.size"]
    change(of(short, "task")[-1], 0x4020, lambda address: address + 0x40)
    found = differences(whole, short, "--only", "words")
    assert [name for name, _, _ in brief(found)] == ["DPU_DST_BASE_ADDR.DST_BASE_ADDR"]


def test_roles_tell_operands_that_were_swapped(lines, differences):
    swapped = copy.deepcopy(lines)
    for capture, roles in (lines, "ab"), (swapped, "ba"):
        of(capture, "buffer", id=A)[0]["role"], of(capture, "buffer", id=B)[0]["role"] = roles
    found = brief(differences(lines, swapped, "--only", "addresses"))
    assert ("CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR", "a+0x0", "b+0x0") in found


def another_range(lines):
    of(lines, "submit")[0]["slots"][1] = [0, 0]


def missing_sync(lines):
    lines.remove(of(lines, "sync", buffer=A)[1])


def missing_read_sync(lines):
    lines.remove(of(lines, "sync", buffer=C, direction=2)[0])


def short_sync(lines):
    of(lines, "sync", buffer=B)[0]["size"] = 512


def early_sync(lines):
    at = lines.index(of(lines, "sync", buffer=A)[0])
    lines[at - 1 : at + 1] = lines[at], lines[at - 1]


def other_input(lines):
    of(lines, "data", buffer=B)[1]["extents"].append([101, 3, -1])


def other_output(lines):
    of(lines, "data", buffer=C, by="device")[0]["extents"].append([8, 4, -1])


def timeout(lines):
    of(lines, "done")[1] |= {"errno": 110, "task_counter": 0}


def no_trailer(lines):
    task = of(lines, "task")[1]
    task["words"] = task["words"][: -4 * 17]


@pytest.mark.parametrize(
    ("edit", "part", "name"),
    [
        (another_range, "submits", "submit.slots"),
        (timeout, "submits", "submit.result"),
        (lambda lines: of(lines, "submit")[0].update(flags=1), "submits", "submit.flags"),
        (missing_sync, "syncs", "input.to_device"),
        (missing_read_sync, "syncs", "output.from_device"),
        (short_sync, "syncs", "weights.to_device"),
        (early_sync, "syncs", "input.to_device"),
        (other_input, "inputs", "weights.before"),
        (other_output, "outputs", "output.after"),
        (lambda lines: of(lines, "task")[0].update(int_mask=0xC00), "records", "task.int_mask"),
        (no_trailer, "records", "trailer.words"),
        (lambda lines: of(lines, "buffer", id=A)[0].update(flags=0), "buffers", "input.flags"),
        (
            lambda lines: of(lines, "buffer", id=RECORDS)[0].update(size=8192),
            "buffers",
            "tasks.size",
        ),
    ],
)
def test_with_equal_words_each_other_change_is_reported(lines, differences, edit, part, name):
    edit(lines)
    found = differences(SAMPLE, lines)
    assert found[0]["name"] == name and {d["part"] for d in found} == {part}
    assert differences(SAMPLE, lines, "--only", part) == found
    assert differences(SAMPLE, lines, "--ignore", part) == []


def test_contents_say_where_and_how_much(lines, differences):
    other_input(lines)
    (found,) = differences(SAMPLE, lines)
    assert found["detail"] == "at +0x65; 3 of 4096 bytes differ"
    assert found["b"]["value"] == "00 00 00" and found["a"]["submit"] == 1


def test_what_a_file_does_not_tell_is_said_and_not_counted(lines, tmp_path):
    missing_sync(lines)
    lines[0]["unknown"] = ["syncs"]
    os.remove(tmp_path / f"{SAMPLE.name}.data")
    done = rkre("diff", SAMPLE, write_lines(tmp_path / "b", lines))
    assert (
        "not fully compared: syncs, inputs, outputs: one file does not record them" in done.stderr
    )


def chain(heights, per_submit=None):
    """Tasks that differ in their height alone."""
    template = of(read_lines(SAMPLE), "task")[0]
    lines, per_submit = [{"rkre": 1, "unknown": ["buffers"]}], per_submit or len(heights)
    variants = {height: dict(template) for height in set(heights)}
    for height, task in variants.items():
        change(task, 0x1020, lambda value, height=height: 0x10000 | height)
    for number, first in enumerate(range(0, len(heights), per_submit)):
        some = heights[first : first + per_submit]
        lines.append(
            {"event": "submit", "id": number, "slots": [[0, len(some)]], "tasks": len(some)}
        )
        lines += [variants[height] | {"index": i} for i, height in enumerate(some)]
    return [*lines, {"event": "end"}]


def places(found):
    return [(d["name"], d["a"].get("task"), d["b"].get("task")) for d in found]


def test_tasks_are_aligned_around_insertions_and_removals(differences):
    a = list(range(1, 200))
    b = [*a[:10], 900, 901, *a[10:50], *a[53:120], 902, *a[121:]]
    found = differences(chain(a), chain(b), "--only", "words")
    height = "CNA_DATA_SIZE0.DATAIN_HEIGHT"
    assert places(found) == [("tasks", None, 10), ("tasks", 50, None), (height, 120, 119)]
    assert (found[0]["b"]["tasks"], found[1]["a"]["tasks"]) == (2, 3)


def test_changed_tasks_among_equal_ones_stay_in_place(differences):
    b = [4] * 50
    b[7] = b[9] = b[30] = 5
    found = differences(chain([4] * 50), chain(b))
    assert [place[1:] for place in places(found)] == [(7, 7), (9, 9), (30, 30)]


def test_long_insertions_do_not_derail_the_alignment(differences):
    a = list(range(1, 1200))
    b = [*a[:100], *[2000] * 700, *a[100:1000], *[2001] * 700, *a[1000:]]
    found = differences(chain(a), chain(b), "--only", "words")
    assert places(found) == [("tasks", None, 100), ("tasks", None, 1700)]


def test_the_same_tasks_in_other_submits(differences):
    heights = list(range(1, 13))
    assert brief(differences(chain(heights), chain(heights, 1))) == [
        ("submits", "1 submit", "12 submits")
    ]
    found = differences(chain(heights, 3), chain(heights[:3] + heights[6:], 3))
    assert [(d["name"], d["a"]["submit"]) for d in found] == [("submits", 1), ("tasks", 1)]


def test_repeats_are_gathered_unless_all_are_asked_for(tmp_path):
    files = (
        write_lines(tmp_path / "a", chain([4] * 300)),
        write_lines(tmp_path / "b", chain([5] * 300)),
    )
    text = rkre("diff", *files, status=1).stdout.splitlines()
    assert len(text) == 6 and text[5] == "300 differences; 0 of 300 pairs of tasks are equal"
    assert text[4].split()[:6] == ["CNA_DATA_SIZE0.DATAIN_HEIGHT", "4", "->", "5", "300", "times,"]
    assert len(rkre("diff", "--all", *files, status=1).stdout.splitlines()) == 305


def test_a_new_tiling_is_one_line(tmp_path):
    a, b = synth(tmp_path / "a", "int4 64 256 64"), synth(tmp_path / "b", "int8 64 256 64")
    text = rkre("diff", "--only", "tasks", a, b, status=1).stdout
    assert "64 tasks (int4 GEMM 1x256x64" in text and "became 1 task (int8 GEMM 64x256x64" in text


@needs_runtime
def test_from_1_5_2_to_1_6_0_fits_a_screen(tmp_path):
    shape = "--dtype fp16 --layout normal -m 64 -k 256 -n 64".split()
    for name, runtime in ("old", older_runtime("1.5.2")), ("new", RUNTIME):
        rkre("probe", "--runtime", runtime, *shape, "-o", tmp_path / name)
    text = rkre("diff", "old", "new", cwd=tmp_path, status=1).stdout.splitlines()
    assert len(text) <= 24
    assert (
        text[4].startswith("64 tasks (fp16 GEMM 1x256x64")
        and "became 1 task (fp16 GEMM 64x256x64" in text[4]
    )


def vendor_program(soc):
    wanted = {"dtype": "int8", "layout": "normal", "m": 4, "k": 32, "n": 32}
    return corpus_capture(next(entry for entry in corpus(soc) if entry | wanted == entry))


@needs_shared
def test_the_vendors_program_against_a_board_dump_of_it(differences):
    program = vendor_program("rk3588")
    assert differences(program, PUBLIC / "oRKLLM+ork-driver" / "matmul_int8_M4_K32_N32.words") == []
    assert differences(program, SAMPLE, "--only", "fields,addresses") == []


def test_across_drivers_only_what_both_have_is_compared(lines, differences):
    lines[0]["driver"] = "rocket"
    for event in of(lines, "submit") + of(lines, "task"):
        event |= {"timeout": 500, "slots": [[0, 1]], "core_mask": 0, "task_buffer": 0, "op_idx": 0}
    for sync in of(lines, "sync"):
        sync["size"] = 4096
    assert differences(SAMPLE, lines) == []
    missing_sync(lines)
    assert [d["name"] for d in differences(SAMPLE, lines)] == ["input.to_device"]


@needs_shared
def test_across_socs_fields_go_by_name(differences):
    found = brief(
        differences(vendor_program("rk3588"), vendor_program("rk3568"), "--only", "words")
    )
    assert (
        found[0] == ("soc", "rk3588", "rk3568")
        and ("CNA_CBUF_CON0.WEIGHT_BANK", "11", "7") in found
    )
    assert not [name for name, *_ in found if "DATAIN_HEIGHT" in name or "BASE_ADDR" in name]


@pytest.mark.parametrize(
    ("entry", "allowed"),
    [
        ("0x1040", [True, True, False]),
        ("cbuf_con0", [True, True, False]),
        ("DATA_BANK", [False, True, False]),
        ("CNA_*", [True, True, False]),
        ("DATA_BANK = 0x2", [False, True, False]),
        ("*_BANK=11->10", [True, False, False]),
        ("DATA_BANK=1->3", [False, False, False]),
        ("submit.timeout", [False, False, True]),
        ("submits", [False, False, True]),
    ],
)
def test_what_an_allow_entry_covers(lines, differences, entry, allowed):
    change(of(lines, "task")[1], 0x1040, lambda value: 0xA2)
    of(lines, "submit")[1]["timeout"] = 1
    assert [d["allowed"] for d in differences(SAMPLE, lines, "--allow", entry)] == allowed


def test_allowed_differences_stay_visible(lines, tmp_path):
    of(lines, "submit")[1]["timeout"] = 1
    (tmp_path / "allow").write_text(
        "# ours\r\n\r\nsubmit.timeout  # we wait less\r\nDATA_BANK\r\n", "utf-16"
    )
    done = rkre(
        "diff", "--allow-file", tmp_path / "allow", SAMPLE, write_lines(tmp_path / "b", lines)
    )
    assert "6000 -> 1" in done.stdout and "[allowed: we wait less]" in done.stdout
    assert "no differences, beside 1 allowed" in done.stdout
    assert done.stderr == "rkre: allowed, but not found: DATA_BANK\n"


def test_a_table_over_a_folder(tmp_path):
    for m in 1, 2, 3:
        synth(tmp_path / f"m{m}.jsonl", f"int8 {m} 32 32")
    rows = list(csv.DictReader(io.StringIO(rkre("diff", "--table", "--csv", tmp_path).stdout)))
    assert [(row["m"], row["CNA_DATA_SIZE0.DATAIN_HEIGHT"]) for row in rows] == [
        (m, m) for m in "123"
    ]
    assert "CNA_DATA_SIZE1.DATAIN_CHANNEL" not in rows[0]
    chosen = rkre_json("diff", "--table", "--field", "DATAIN_CHANNEL,0x4020", tmp_path)[2]
    assert chosen["fields"] == {
        "CNA_DATA_SIZE1.DATAIN_CHANNEL": 32,
        "DPU_DST_BASE_ADDR.DST_BASE_ADDR": "c+0x0",
    }
    assert (chosen["labels"]["m"], chosen["task"]) == (3, 0)
    text = rkre("diff", "--table", "-f", "DATA_BANK", "--task", "1-", tmp_path).stdout
    assert text.split()[-4:] == ["submit", "core", "task", "DATA_BANK"]


def test_csv_holds_no_formula_and_text_no_control_code(lines, tmp_path):
    lines[0]["labels"] = {"shift": -3}
    for number, role in (A, "\x1b[2J"), (B, 'a,"b"'), (C, "@SUM(1)"):
        of(lines, "buffer", id=number)[0]["role"] = role
    write_lines(tmp_path / "+1.jsonl", lines)
    text = rkre(
        "diff", "--table", "--csv", "-f", "0x1070,0x1110,0x4020", "+1.jsonl", cwd=tmp_path
    ).stdout
    _, row, _ = csv.reader(io.StringIO(text))
    assert row[:2] == ["'+1.jsonl", "-3"]
    assert row[-3:] == ["\\x1b[2J+0x0", 'a,"b"+0x0', "'@SUM(1)+0x0"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("A", "needs two files"),
        ("A missing", "missing"),
        ("- -", "only one"),
        ("--only feilds A A", 'no part is called "feilds"'),
        ("--only tasks --ignore words A A", "no part is left"),
        ("--allow a=b-> A A", "expected NAME"),
        ("--allow-file missing A A", "missing"),
        ("--csv A A", "--csv needs --table"),
        ("--table --all A", "--all does not go with --table"),
        ("--table --field NOPE A", "NOPE"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message):
    assert message in rkre_error("diff", *(SAMPLE if a == "A" else a for a in arguments.split()))
