"""Other people's real files, against what their origins say of them."""

import csv
import lzma
import os
import re
import struct

import pytest
from dump_formats import parts, words_of
from support import PUBLIC, SHARED, corpus, needs_shared, rkre, rkre_error, rkre_json

pytestmark = needs_shared

WTWVER, ORK = PUBLIC / "wtwver+npu", PUBLIC / "oRKLLM+ork-driver"
RK3576 = PUBLIC / "gahingwoo+linux-rk3576-npu"
DUMPS = {"gemhex", "gemhex+lsb", "lsb", "emit", "raw-bo", "regcmd-bin", "tgt-reg-val", "ork-words"}


def manifest(*formats):
    if not PUBLIC.is_dir():
        return []
    with open(PUBLIC / "MANIFEST.tsv") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["format"] in formats]
    return [pytest.param(row, id=row["file"]) for row in rows]


def without(words, offsets):
    return [entry & ~(0xFFFFFFFF << 16) if entry & 0xFFFF in offsets else entry for entry in words]


def assert_reassembles(path):
    text = rkre("dump", "--asm", path).stdout
    assert rkre_json("dump", "-", input=text) == rkre_json("dump", path)


@pytest.mark.parametrize("row", manifest(*DUMPS))
def test_every_dump_opens_for_its_chip(row):
    path = PUBLIC / row["file"]
    if "failed capture" in row["what"]:
        assert "gem open" in rkre_error("dump", path)
        return
    text = rkre("dump", "--brief", path).stdout
    assert f": {row['chip']}" in text.splitlines()[0] and "  task 0" in text
    if shape := re.search(r"M(\d+) K(\d+) N(\d+)", row["what"]):
        m, k, n = shape.groups()
        assert f"GEMM {1 if 'one row' in row['what'] else m}x{k}x{n}" in text
    assert_reassembles(path)


@pytest.mark.parametrize("row", manifest("rknn"))
def test_every_model_opens_with_all_its_tasks(row):
    path = PUBLIC / row["file"]
    if "no NPU work" in row["what"]:
        assert "no NPU work" in rkre("dump", path).stdout
    elif stated := re.search(r"(\d+) tasks", row["what"]):
        tasks = words_of(path)
        assert len(tasks) == int(stated[1]) and all(task[-1] >> 48 == 0x81 for task in tasks)
        assert_reassembles(path)
    else:
        assert "convolution 3x3" in rkre("dump", "--brief", path).stdout


def test_the_same_program_from_two_projects_differs_only_in_addresses():
    [ours], [theirs] = (
        words_of(WTWVER / "matmul2.txt"),
        words_of(ORK / "matmul_int8_M4_K32_N32.words"),
    )
    addresses = {0x1070, 0x1110, 0x4020}
    assert ours != theirs and without(ours, addresses) == without(theirs, addresses)


def test_a_rewritten_regcmd_gives_the_words_of_the_buffer():
    folder = WTWVER / "gem_alu"
    assert words_of(folder / "gem1_regdump.bin") == words_of(folder / "gem1-dump")


def test_emit_text_gives_the_words_that_stand_beside_it(tmp_path):
    """This listing has each word in hex and as Mesa's decoder names it."""
    path = PUBLIC / "allbilly+rk3588" / "channeltile_6tile_emit.txt"
    pairs = re.findall(r"lsb (\w{16}) - \w+ +(EMIT\(REG_(?:CNA|CORE|DPU|PPU).*)", path.read_text())
    pairs = [(int(digits, 16), text) for digits, text in pairs if int(digits, 16) >> 48 & 1]
    (tmp_path / "emit").write_text("\n".join(text for _, text in pairs))
    assert len(pairs) > 800
    assert [parts(x) for x in words_of(tmp_path / "emit")[0]] == [parts(x) for x, _ in pairs]


def test_the_live_rk3576_task_is_the_first_of_its_model():
    [live], model = words_of(RK3576 / "rknpu_replay"), words_of(RK3576 / "rknn/conv2d_rk3576.rknn")
    addresses = {0x1088, 0x1110, 0x4018, 0x5020, 0x5024}
    assert live != model[0] and without(live, addresses) == without(model[0], addresses)


def test_a_board_s_product_replays_from_its_dump():
    text = rkre("replay", WTWVER / "matmul2.txt").stdout
    assert "512 bytes bit for bit" in text and "silicon" in text


def test_the_parts_of_an_ork_log_join(tmp_path):
    names = ["cap_M8_N64.head.dump", "cap_M8_N64.tail.dump"]
    (tmp_path / "log").write_text("".join((ORK / name).read_text() for name in names))
    text = rkre("dump", "--brief", tmp_path / "log").stdout
    assert "tasks 0-21 (the file has 4)" in text and "task 2, core 0: fp16 GEMM 8x32x64" in text
    # The other 18 tasks overwrote what these wrote.
    assert '"outputs"' not in rkre("import", tmp_path / "log", "-o", "-").stdout


@pytest.mark.parametrize("row", manifest("strace", "pysniff"))
def test_call_logs_give_every_call(row):
    text = (PUBLIC / row["file"]).read_text()
    calls = re.findall(r"ioctl\(|struct_(?:rknpu|drm_gem|drm_prime)\w+ \[", text)
    assert rkre("import", PUBLIC / row["file"], "-o", "-").stdout.count('"call"') == len(calls)


@pytest.mark.parametrize("soc", ["rk3588", "rk3568"])
def test_listing_and_assembling_returns_the_words_of_the_corpus(soc, tmp_path):
    with lzma.open(SHARED / "vendor-gemm" / f"{soc}.jsonl.xz", "rt") as file:
        lines = [line for line in file if '"tasks":' in line]
    stride = 1 if os.environ.get("RKRE_FULL") else 20
    for line, entry in zip(lines[::stride], corpus(soc)[::stride], strict=True):
        text = rkre("dump", "--asm", "-", input=line).stdout
        rkre("asm", "-", "--format", "bin", "-o", tmp_path / "words", input=text)
        words = [int(x, 16) for task in entry["tasks"] for x in task["words"].split()]
        assert (tmp_path / "words").read_bytes() == struct.pack(f"<{len(words)}Q", *words)


@pytest.mark.parametrize("soc", ["rk3588", "rk3568"])
def test_the_soc_of_the_vendor_s_words_is_told(soc):
    for entry in corpus(soc)[::60]:
        text = rkre("import", "-", "-o", "-", input=entry["tasks"][0]["words"]).stdout
        assert f'"soc":"{soc}"' in text
