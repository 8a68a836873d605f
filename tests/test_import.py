"""Every format opens by content and gives its words back. Needs no files from elsewhere."""

import json
import random
import struct

import dump_formats as formats
import pytest
from dump_formats import PASTES, raw, word, words_of
from support import ROOT, read_lines, rkre, rkre_error, rkre_json

TASKS, REGCMD, A, B, C = (0xFFFFF000 - 0x1000 * i for i in range(5))


def page(data):
    return data.ljust(4096, b"\0")


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    places = {0x1070: A, 0x1110: B, 0x4020: C}
    path = tmp_path_factory.mktemp("synth") / "gemm.jsonl"
    rkre("synth", "--dtype", "int8", "-m", 4, "-k", 32, "-n", 32, "-o", path)
    [program] = words_of(path)
    return [word(x & 0xFFFF, places[x & 0xFFFF]) if x & 0xFFFF in places else x for x in program]


@pytest.fixture(scope="module")
def buffers(words):
    """The buffers of an int8 4x32x32 product after it has run, computed here."""
    draw = random.Random(1)
    a, b = ([draw.randrange(1, 128) for _ in range(rows * 32)] for rows in (4, 32))
    c = [sum(a[m * 32 + k] * b[n * 32 + k] for k in range(32)) for m in range(4) for n in range(32)]
    contents = {
        TASKS: formats.record(len(words) - 4, REGCMD, status=0x100),
        REGCMD: raw(words),
        A: bytes(a),
        B: bytes(b),
        C: struct.pack("<128i", *c),
    }
    return {address: page(data) for address, data in contents.items()}


@pytest.fixture
def save(tmp_path):
    def write(content, name="input"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def header_of(path, *options):
    return json.loads(rkre("import", path, "-o", "-", *options).stdout.splitlines()[0])


def assert_replays(path):
    assert "bit for bit" in rkre("replay", path).stdout
    assert rkre_json("lint", path) == []


@pytest.mark.parametrize("form", PASTES)
def test_pasted_hex(form, words, save):
    assert words_of(save(PASTES[form](words + words))) == [words, words]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "latin-1"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_encodings_and_line_endings(encoding, ending, words, save):
    text = "Größe:\xa04x32x32\n" + formats.tgt_log(words)
    text = "\ufeff" * (encoding == "utf-16-be") + text
    assert words_of(save(text.replace("\n", ending).encode(encoding))) == [words]


@pytest.mark.parametrize("write", [formats.tgt_log, formats.lsb_listing, formats.emit_text, raw])
def test_word_formats_from_standard_input(write, words, save):
    with open(save(write(words + words))) as file:
        assert words_of("-", stdin=file) == [words, words]
    assert rkre_json("lint", save(write(words))) == []


@pytest.mark.parametrize("write", [formats.tgt_log, formats.lsb_listing, formats.emit_text])
def test_log_prefixes_on_every_line(write, words, save):
    text = "".join(f"[  12.{i:06}] \x1b[0m{x}\n" for i, x in enumerate(write(words).splitlines()))
    assert words_of(save(text)) == [words]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_emit_lines_that_end_in_a_separator(separator, words, save):
    lines = formats.emit_text(words).splitlines()
    text = "".join(f"{x}{separator if x.startswith('EMIT') else ''}\n" for x in lines)
    assert words_of(save(text)) == [words]


def test_a_missing_trailer_is_unknown_and_no_finding(words, save):
    path = save(PASTES["bare"](words[:-4]))
    assert words_of(path) == [words[:-4]]
    assert {"trailers", "buffers", "submits"} <= set(header_of(path)["unknown"])
    assert rkre_json("lint", path) == []


def test_padding_and_a_run_on_are_dropped(words, save):
    assert words_of(save(PASTES["halves"](words + [0] * 4 + words + words[:4]))) == [words, words]


def test_linked_tasks_share_a_submit(words, save):
    linked = [*words[:-4], word(0x10, 0xFFFFE380), word(0x14, 53), *words[-2:]]
    tasks = rkre_json("dump", save(raw(linked + words + words)))
    assert [(task["submit"], task["task"]) for task in tasks] == [(0, 0), (0, 1), (1, 2)]


@pytest.mark.parametrize("write", [PASTES["bare"], PASTES["halves"], raw])
def test_words_that_lost_their_targets_stay_for_lint(write, words, save):
    damaged = [x & (1 << 48) - 1 for x in words]
    assert words_of(save(write(damaged))) == [damaged]
    assert "target" in rkre("lint", save(write(damaged)), status=1).stdout


def test_cleared_low_bits_of_targets_are_restored(words, save):
    assert words_of(save(raw([x & ~(1 << 48) for x in words]))) == [words]


def test_a_regcmd_is_found_among_weights(words, save):
    weights = random.Random(2).randbytes(8192) + b"\1" * 512
    assert words_of(save(page(weights + raw(words)))) == [words]


def test_what_is_ambiguous_names_the_line_and_the_cause(words, save):
    rows = PASTES["halves"](words).splitlines(keepends=True)
    message = rkre_error("dump", save("".join(rows[:41] + rows[42:])))
    assert "line 42" in message and "missing or extra" in message
    assert "whole 64-bit words" in rkre_error("dump", save("".join(rows[:-1])))
    rows[9] = "0x0201OOOO\n"
    assert "line 10: a number has a wrong character" in rkre_error("dump", save("".join(rows)))
    assert "line 2: a comment" in rkre_error("dump", save("0x0201000000b11040\n/* a\n0x0\n"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("Dear all,\nthe job hangs at 0xffff0000.\n", "no regcmd words"),
        (random.Random(3).randbytes(4096), "no regcmd words"),
        (b"\x1f\x8b\x08" + bytes(9), "stops short"),
        ("gem open got -1 0 0\n", '"gem open" failed'),
        ("\nEMIT(REG_CNA_NOTHING, 0x0);", "line 2"),
        ("EMIT(REG_CNA_CBUF_CON0, CNA_CBUF_CON0_DATA_BANK(16));", "16 does not fit"),
        ("EMIT(REG_CNA_CBUF_CON0, CNA_CBUF_CON0_DATA_BANK(banks));", "not a plain number"),
        ("tgt=0201 reg=1040 val=", "line 1: expected"),
        (formats.record(104, 0xFFFF0000), "other files"),
        ('{"event":"task","words":"0201000000b11040"}', "must start with its header"),
    ],
    ids=range(11),
)
def test_bad_input_gets_one_line(content, cause, save):
    path = save(content)
    message = rkre_error("dump", path)
    assert str(path) in message and cause in message


def test_an_ork_log_replays_against_its_outputs(words, buffers, save):
    path = save(formats.ork_log(words, buffers))
    assert words_of(path) == [words]
    assert_replays(path)
    wrong = buffers | {C: b"\xff" + buffers[C][1:]}
    rkre("replay", save(formats.ork_log(words, wrong)), status=1)


@pytest.mark.parametrize("order", [(TASKS, REGCMD, A, B, C), (REGCMD, TASKS, C, A, B)])
def test_a_gem_dump_gets_its_addresses_from_the_registers(order, buffers, save):
    path = save(formats.gem_dump([buffers[address] for address in order]))
    assert "note: addresses are inferred" in rkre("dump", path).stdout
    assert_replays(path)


def test_a_gem_dump_that_lacks_a_buffer_claims_no_outputs(words, buffers, save):
    path = save(formats.gem_dump([buffers[address] for address in (REGCMD, TASKS, A, C)]))
    assert words_of(path) == [words] and "buffers" in header_of(path)["unknown"]
    assert '"outputs"' not in rkre("import", path, "-o", "-").stdout


def test_a_folder_of_raw_gems(buffers, save, tmp_path):
    paths = [save(data, f"gem{i}-dump") for i, data in enumerate(buffers.values(), 1)]
    assert_replays(tmp_path)
    assert_replays(paths[0])


def buffer_lines(form, buffers):
    return formats.lines(form.format(i, address) for i, address in enumerate(buffers))


def test_a_replay_folder(words, buffers, save, tmp_path):
    listed = buffer_lines("bo idx={0} handle=1{0} dma={1:#x} obj=0xff{0} size=4096", buffers)
    first = "flags=0x5 timeout=500 task_start=0 task_number=1 core_mask=2 task_obj_addr=0xff0\n"
    save(first + listed + "subcore0 start=0 number=1\nsubcore1 start=0 number=1\n", "meta.txt")
    for i, data in enumerate(buffers.values()):
        save(data, f"bo{i:02}.bin")
    assert words_of(tmp_path) == words_of(tmp_path / "meta.txt") == [words]
    assert "core 1 runs task 0" in rkre("dump", tmp_path).stdout

    (tmp_path / "bo02.bin").unlink()
    (tmp_path / "bo02.bin").symlink_to(save(b"private", "elsewhere"))
    assert "links are not followed" in rkre_error("dump", tmp_path)


def test_an_openrknn_folder(words, buffers, save, tmp_path):
    listed = buffer_lines("bo[{}] handle=1 dma={:#x} size=4096", buffers)
    for number in (1, 2):
        save(
            f"submit={number} flags=0x5 tasks=3 sc_start=0 sc_count=1\n{listed}",
            f"submit_{number}.txt",
        )
        for i, data in enumerate(buffers.values()):
            save(data, f"sub{number}_bo_{i:03}_4096B.bin")
    assert words_of(tmp_path) == [words, words]
    assert rkre_json("lint", tmp_path) == []


def test_a_folder_with_buffers_from_before_and_after(buffers, save, tmp_path):
    save(buffer_lines("bo[{}] dma={:#x} size=4096", buffers), "meta.txt")
    save("task_number=1\n", "submit_1.txt")
    save(
        struct.pack("<6I32x2i10I", 5, 6000, 0, 1, 0, 0, 1, -1, 0, 1, *[0] * 8),
        "submit_1_descriptor.bin",
    )
    for i, (address, data) in enumerate(buffers.items()):
        save(bytes(4096) if address == C else data, f"pre_submit_1_bo_{i:03}_4096B.bin")
        save(data, f"post_submit_1_bo_{i:03}_4096B.bin")
    assert_replays(tmp_path)


def test_a_folder_of_mesa_regcmds(words, save, tmp_path):
    save(raw(words), "mesa-regcmd-000-000.bin")
    save(raw(words[1:]), "mesa-regcmd-001-000.bin")
    assert words_of(tmp_path) == [words, words[1:]]
    assert header_of(tmp_path)["driver"] == "rocket"


def test_models(words, save):
    assert words_of(save(formats.rknn_model([words, words[2:]]))) == [words, words[2:]]
    assert header_of(save(formats.rknn_model([words], b"rk3566")))["soc"] == "rk3568"
    assert "no NPU work" in rkre("dump", save(formats.rknn_model([]))).stdout
    assert "version 4" in rkre_error("dump", save(formats.rknn_model([], version=4)))
    assert "rv1126b" in rkre_error("dump", save(formats.rknn_model([words], b"rv1126b")))
    assert "cut short" in rkre_error("dump", save(formats.rknn_model([words])[:-100]))


def test_small_files_cannot_ask_for_much_memory(words, save):
    shared = formats.rknn_model([words * 500], repeat=5000)
    assert "limit" in rkre_error("dump", save(shared))
    far = "gem open got 0 1 4000000000\nGem 1\n[e0000000] = " + "00000001 " * 4
    assert "line 3" in rkre_error("dump", save(far))


def test_call_logs_give_their_calls(save):
    log = (
        "71  ioctl(3, _IOC(_IOC_READ|_IOC_WRITE, 0x64, 0x41, 0x68), 0xffffcd751ae0)"
        " = -1 ETIMEDOUT (Connection timed out)\n71  ioctl(1, TCGETS, 0xffff0) = 0\n"
    )
    _, event, _ = map(json.loads, rkre("import", save(log), "-o", "-").stdout.splitlines())
    assert (event["call"]["request"], event["call"]["errno"]) == (0xC0686441, 110)
    assert "no tasks" in rkre("dump", save(log)).stdout

    log = (
        "0 struct_rknpu_mem_create ['handle:0x1', 'size:0x2000', "
        "'obj_addr:0xF4', 'dma_addr:0x8000']\n"
        "0 struct_rknpu_mem_sync ['flags:0x1', 'obj_addr:0xF4', 'offset:0x0', 'size:0x40']\n"
        "0 struct_rknpu_mem_destroy ['handle:0x1', 'reserved:0x0', 'obj_addr:0x0']\n"
    )
    events = [json.loads(x) for x in rkre("import", save(log), "-o", "-").stdout.splitlines()[1:]]
    assert [event["event"] for event in events] == ["buffer", "sync", "free", "end"]
    assert (events[0]["address"], events[0]["size"], events[1]["size"]) == ("0x8000", 8192, 64)


@pytest.mark.parametrize("soc", ["rk3588", "rk3576", "rk3568"])
def test_the_soc_is_told_from_the_words(soc, save):
    registers = json.loads((ROOT / "dict" / soc / "registers.json").read_text())["registers"]
    offsets = [int(register["offset"], 16) for register in registers]
    program = raw([word(offset, 0) for offset in offsets if 0x1000 <= offset < 0x5000])
    assert header_of(save(program))["soc"] == soc
    assert header_of(save(program), "--soc", "rk3576")["soc"] == "rk3576"
    capture = rkre("import", save(program), "-o", "-").stdout
    assert header_of(save(capture.replace(f'"soc":"{soc}",', "")))["soc"] == soc


def test_two_odd_registers_do_not_make_another_soc(words, save):
    assert header_of(save(raw([word(0x2004, 1), word(0x1090, 4), *words])))["soc"] == "rk3588"


def test_import_keeps_contents_and_adds_labels(words, buffers, save, tmp_path):
    source, out = save(formats.ork_log(words, buffers)), tmp_path / "out.jsonl"
    rkre("import", source, "--label", "m=4", "--label", "k=0x20", "-o", out)
    assert read_lines(out)[0]["labels"] == {"m": 4, "k": 32}
    assert_replays(out)
    assert "NAME=INT" in rkre_error("import", source, "--label", "m", "-o", out)
    assert "cannot write" in rkre_error("import", source, "-o", tmp_path / "no" / "out")


@pytest.mark.parametrize(
    "form", ["{1:#06x} = {2:#x}", "{0:04x} {1:04x} {2:08x}", "reg={1:#x} v={2:#x}"]
)
def test_registers_and_values_without_targets(form, words, save):
    path = save(formats.lines(form.format(*formats.parts(entry)) for entry in words[:-4]))
    assert words_of(path) == [words[:-4]]
    assert rkre_json("lint", path) == []


def test_of_our_own_output_only_what_is_exact_reads_back(words, save):
    path = save(raw(words))
    assert words_of("-", input=rkre("dump", "--json", path).stdout) == [words]
    assert "--asm" in rkre_error("dump", "-", input=rkre("dump", path).stdout)


def test_a_capture_that_was_pasted_or_saved_again_opens(words, save):
    text = rkre("import", save(raw(words)), "-o", "-").stdout
    assert words_of(save(f"It hangs:\n```json\n{text}```\n")) == [words]
    assert words_of(save(text.replace("\n", "\r"))) == [words]
    assert words_of(save(text.replace("\n", "\r\n").encode("utf-16"))) == [words]
