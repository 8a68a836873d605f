"""Dumps reduced from public reports, and others of their kinds: none is misread in silence."""

import json
import re

import pytest
from dump_formats import PASTES, lines, word, words_of
from support import ROOT, rkre, rkre_error, rkre_json, rkre_lint

DUMPS = ROOT / "tests/samples/dumps"
QWORDS = (DUMPS / "gdb-qword.log").read_text()
WORDS = [int(value, 16) for value in re.findall(r"value=(\w+)", QWORDS)]
ROUTED = (DUMPS / "rk3568-off-val-routing.log").read_text()
SUBMIT = """\
tests run...=== DRM_IOCTL_RKNPU_SUBMIT #1 cmd=0xc0686441 size=104 arg=0x7f0010 ===
  flags=0x00000005 timeout=6000 task_start=0 task_number=3
  task_counter=0 priority=0 task_obj_addr=0xffffff8100001000
  regcfg_obj_addr=0x0 task_base_addr=0x0 user_data=0x0
  core_mask=0x00000002 fence_fd=-1
  subcore_task[0]={task_start=0, task_number=1}
  subcore_task[1]={task_start=4, task_number=2}
IOCTL_RET #4 SUBMIT #1 ret=-1
"""


def read(text, *options):
    return words_of("-", *options, input=text)


def test_addresses_beside_the_words_are_not_words():
    assert read(QWORDS) == [WORDS] and len(WORDS) == 104 + 4
    assert read(QWORDS.replace("regcmd_qword", "cmd").replace("task_like", "task")) == [WORDS]
    guesses = "".join(line for line in QWORDS.splitlines(True) if "qword" not in line)
    assert "no regcmd words" in rkre_error("dump", "-", input=guesses)


def test_a_gdb_log_gives_its_calls():
    log = (DUMPS / "gdb-ioctl.log").read_text() + SUBMIT
    action, create, sync, submit = rkre("dump", "--ioctls", "-", input=log).stdout.splitlines()
    assert action.endswith("RKNPU_ACTION, {code=GET_DRV_VERSION}) = 0")
    assert "size=440} => {handle=1, obj_addr=0xffffff8100001000, dma_addr=0xffff0000}" in create
    assert "TO_DEVICE|FROM_DEVICE" in sync and sync.endswith("# buf1")
    assert "core_mask=0x2" in submit and "slots=[[0,1],[4,2],[0,0]" in submit
    assert submit.endswith("= -1")


def side_by_side(form):
    return lines(form.format(x & 0xFFFF, x >> 16 & 0xFFFFFFFF, x, x ^ 1 << 16) for x in WORDS[:-4])


@pytest.mark.parametrize(
    "text",
    [
        (DUMPS / "rk3568-two-columns.txt").read_text(),
        side_by_side("{0:#06x} {1:08x} {1:08x}"),
        side_by_side("{0:#06x},{1:#x},{1:#x}"),
        side_by_side("| {0:04x} | vendor={1:#010x} | ours={1:#010x} |"),
        side_by_side("{2:016x}    |    {3:016x}"),
    ],
    ids=range(5),
)
def test_two_columns_of_values_are_not_one_program(text):
    assert "two columns of values" in rkre_error("dump", "--soc", "rk3568", "-", input=text)


def test_two_registers_or_two_lut_entries_in_a_row_are_one_program():
    pairs = [f"{x & 0xFFFF:#06x} {x >> 16 & 0xFFFFFFFF:#010x}" for x in WORDS[:-4]]
    assert read(lines(f"{a}  {b}" for a, b in zip(pairs[::2], pairs[1::2], strict=True))) == [
        WORDS[:-4]
    ]
    table = [word(0x4104, entry) for entry in range(64)]
    assert read(
        lines(f"{a:016x} {b:016x}" for a, b in zip(table[::2], table[1::2], strict=True))
    ) == [table]


def test_what_only_shows_words_is_refused(tmp_path):
    rkre("report", DUMPS / "gdb-qword.log", "-o", tmp_path / "page.html")
    assert "is a web page" in rkre_error("lint", tmp_path / "page.html")
    patch = "@@ -1,2 +1,2 @@\n-0201000000b11040\n+0201000000391040\n 0201000000011044\n"
    assert "is a diff" in rkre_error("lint", "-", input=patch)


@pytest.mark.parametrize("form", ["{0:#06x}", "{1:#010x},{0:#06x}"])
def test_registers_are_not_taken_for_each_others_values(form):
    assert "no regcmd words" in rkre_error("dump", "-", input=side_by_side(form))


def test_lint_tells_what_the_reader_guessed():
    text = "task at 0x00001234\n" + PASTES["halves"](WORDS)
    said = rkre("lint", "-", input=text).stderr
    assert "32 bits, lowest first" in said and "1 other number of that width is left out" in said
    assert rkre("lint", "-", input=PASTES["bare"](WORDS)).stderr == ""


def test_a_log_of_offsets_values_and_routing():
    entries = re.findall(r"off=(\w+) val=(\w+) routing=(\w+)", ROUTED)
    words = [int(r, 16) << 56 | 1 << 48 | int(v, 16) << 16 | int(o, 16) for o, v, r in entries]
    assert "int8 GEMM 4x32x32" in rkre("dump", "--brief", "-", input=ROUTED).stdout
    assert read(ROUTED + ROUTED) == [words, words]
    bare = re.sub(r" routing=\w+", "", ROUTED)
    assert read(bare) == [words]
    again = re.sub(r"(.*)FULL_BSP(\[\d*7\].*\n)", r"\1IOVA\2\g<0>", bare)
    assert again != bare and read(again + again) == [words, words]
    assert read(bare + ROUTED.replace("FULL_BSP", "OP")) == [words]
    assert "lacks 2 of the entries" in rkre("dump", "-", input=ROUTED.split("\n", 2)[2]).stdout


def test_the_routing_gives_the_trailer_back():
    form = "cmd[{}]: off={:#06x} val={:#010x} routing={:#04x}"
    log = (form.format(i, x & 0xFFFF, x >> 16 & 0xFFFFFFFF, x >> 56) for i, x in enumerate(WORDS))
    assert read(lines(log)) == [WORDS]


def test_words_of_another_chip_are_not_judged_as_the_rk3588s():
    done = rkre("lint", DUMPS / "rv1106-conv.hex")
    assert "for the RV1103/6" in done.stdout
    foreign = PASTES["bare"]([word(0x11C0 + 4 * i, 1) for i in range(16)] + WORDS)
    assert "fit no known SoC" in rkre_error("lint", "-", input=foreign)
    assert "fit no known SoC" in rkre("dump", "-", input=foreign).stdout
    saved = rkre("import", "-", "-o", "-", input=foreign).stdout
    assert "soc" in json.loads(saved.splitlines()[0])["unknown"]
    assert "no known register" in rkre("lint", "--soc", "rk3588", "-", input=saved).stdout


def test_coefficients_beside_the_regcmds_are_compared():
    pack = DUMPS / "rk3576-coefficients.rkre"
    [found] = rkre_json("diff", f"{pack}:q14", f"{pack}:q4", status=1)
    assert (found["a"]["value"], found["b"]["value"]) == ("00 40 00 40", "10 00 10 00")
    assert "BS_BASE_ADDR+0x30" in found["detail"]
    rkre("diff", f"{pack}:q4", f"{pack}:q4")


def test_a_reader_that_is_started_and_never_set_up():
    [found] = rkre_lint("--driver", "rocket", DUMPS / "rdma-unprogrammed.s")
    assert found["rule"] == "reader-unfed" and "0x5044 = 0x7810" in found["fix"]
