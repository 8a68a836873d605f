"""The pages say what the command line says, and every place in them can be linked to."""

import re
import time

import pytest
from browser import change_word, report, synth
from dump_formats import word
from support import ROOT, read_lines, rkre, rkre_json, write_lines

SAMPLES = ROOT / "tests/samples"
FILTER = ".bar input[type=search]"
DECODE = """const [id, text] = arguments, section = document.getElementById(id);
    const input = section.querySelector("input");
    input.value = text;
    input.dispatchEvent(new Event("input"));
    return [".decoded", ".stray:not([hidden])"]
        .flatMap((part) => [...section.querySelectorAll(part)]).map((e) => e.textContent)
"""


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    path = tmp_path_factory.mktemp("reference") / "isa.html"
    rkre("doc", "-o", path)
    return path


@pytest.fixture
def gemm(tmp_path):
    return synth(tmp_path / "gemm.jsonl", 2048, 2048, 64)


def said_by_reg(*operands):
    lines = rkre("reg", *operands).stdout.splitlines()
    found = (re.match(r"  [\d:]+ +\w+ (= .*)|  (Bits 0x.*)", line) for line in lines)
    return [match[1] or match[2] for match in found if match]


def test_the_decoder_agrees_with_rkre_reg(page, reference):
    page.open(reference)
    assert "= 8" in page.driver.execute_script(DECODE, "cna_cbuf_con0", "00000084")
    for text in ["00000084", "84", "b1", "0XB1", "-1", "4294967295", "0"]:
        shown = page.driver.execute_script(DECODE, "cna_cbuf_con0", text)
        assert shown == said_by_reg("CNA_CBUF_CON0", "--", text), text
    whole = "0201000000b11040"
    assert page.driver.execute_script(DECODE, "cna_cbuf_con0", whole) == said_by_reg(whole)
    for text in ["1e3x", "4294967296", "1.5", "0201000000b11044"]:
        assert not any(page.driver.execute_script(DECODE, "cna_cbuf_con0", text)), text

    of_kind = {field["kind"]: reg["name"] for reg in rkre_json("reg") for field in reg["fields"]}
    for name in {*of_kind.values(), "CNA_CONV_CON1", "DPU_DST_SURF_STRIDE", "PC_BASE_ADDRESS"}:
        for text in ["0x00000120", "0xfedcba98"]:
            shown = page.driver.execute_script(DECODE, name.lower(), text)
            assert shown and shown == said_by_reg(name, text), name


@pytest.mark.parametrize(
    ("anchor", "target"),
    [
        ("#0x1040", "cna_cbuf_con0"),
        ("#CNA_CBUF_CON0.DATA_BANK", "cna_cbuf_con0.data_bank"),
        ("#feature_grains", "cna_conv_con2.feature_grains"),
        ("#hazard-lut-table", "hazard-lut-table"),
    ],
)
def test_anchors_in_the_reference(page, reference, anchor, target):
    page.open(reference, anchor)
    assert page.is_in_view(f'.target[id="{target}"]')


def test_a_search_ranks_registers_first_and_outlasts_a_link(page, reference):
    page.open(reference)
    page.type("#search", "banks")
    assert page.texts("section > :first-child")[0] == "CNA_CBUF_CON0"
    assert page.texts("#index a")[0] == "1040 CNA_CBUF_CON0" and page.is_in_view("#cna_cbuf_con0")

    page.type("#search", "tiling schedule")
    page.click("#cna_cbuf_con0 a", "cbuf-overflow")
    page.settle()
    assert page.is_in_view("#hazard-cbuf-overflow")
    page.driver.back()
    page.settle()
    page.settle()
    assert page.all("#search")[0].get_property("value") == "tiling schedule"
    assert page.texts("#found") == ["1 section"] and page.is_in_view("#cna_cbuf_con0")


def test_reports_pass_on_the_command_lines_remarks(page, tmp_path, gemm):
    log = SAMPLES / "dumps/rk3568-off-val-routing.log"
    page.open(report(tmp_path, log))
    inferred, unchecked = page.texts("div.remark")
    assert f"note: {inferred}\n" in rkre("dump", log).stdout
    assert unchecked.removeprefix("lint: ") in rkre("lint", log, status=None).stdout

    lines = read_lines(gemm)
    lines[0]["notes"] = ["the chains are alternatives"]
    cut = write_lines(tmp_path / "cut.jsonl", lines[:-1])
    remark = rkre("dump", "--brief", cut).stderr.removeprefix("rkre: ").strip()
    page.open(report(tmp_path, gemm, cut))
    assert page.texts("div.remark") == ["B: the chains are alternatives", f"B: {remark}"]
    assert {"row": "note", "about": "B", "text": remark} in rkre_json("report", gemm, cut)


def test_words_that_lint_cannot_judge_still_get_a_page(page, tmp_path):
    (tmp_path / "odd.hex").write_text(
        "".join(f"{word(0x11C0 + 4 * i, 1):016x}\n" for i in range(16))
    )
    page.open(report(tmp_path, tmp_path / "odd.hex"))
    assert "not judged" in page.texts("div.remark")[-1]
    assert page.texts(".words .remark") == ["unknown register"] * 16


def test_changes_reach_across_submits(page, tmp_path):
    lines = read_lines(synth(tmp_path / "one.jsonl", 4, 64, 32))
    start = next(i for i, line in enumerate(lines) if line.get("event") == "submit")
    submit, task = lines[start : start + 2]
    jobs = [*lines[:start], submit, task, submit | {"id": 1}, task, {"event": "end"}]
    capture = change_word(write_lines(tmp_path / "two.jsonl", jobs), 0x1010, lambda _: 7 << 4)
    page.open(report(tmp_path, capture), "#submit=0&task=0")
    page.click("label", "changes")
    assert len(page.all(".words tr")) > 100
    page.click(".scroll .line:last-child")
    assert page.texts(".words a") == ["CNA_CONV_CON2"]
    assert page.texts(".setting.changed") == ["FEATURE_GRAINS=7"]


def test_overwritten_words_unknown_bits_and_flagged_zeros_are_marked(page, tmp_path):
    capture = synth(tmp_path / "gemm.jsonl", 4, 64, 32)
    change_word(capture, 0x1040, lambda value: value & ~0xF | 1 << 30)
    lines = read_lines(capture)
    [task] = (line for line in lines if line.get("event") == "task")
    task["words"] = f"{word(0x1014, 0):016x} {task['words']}"
    task["amount"] += 1
    page.open(report(tmp_path, write_lines(capture, lines)))
    listing = rkre("dump", capture).stdout
    remarks = page.texts(".words .remark")
    assert len(remarks) == 3 and all(remark in listing for remark in remarks)
    assert page.texts(".overwritten a") == ["CNA_CONV_CON3"]
    assert "unknown bits 0x40000000" in remarks and "DATA_BANK=0" in page.texts(".flagged")


def test_summaries_are_whole_at_1280_pixels(page, tmp_path):
    path = report(tmp_path, SAMPLES / "dumps/rk3576-coefficients.rkre:q4")
    long = "int8 depthwise convolution 5x5, 112x112x128 to 56x56x128, stride 2, pad 2, bias, ReLU6"
    path.write_text(re.sub(r'"summary":"[^"]*"', f'"summary":"{long}"', path.read_text()))
    page.open(path)
    cut = """return [...document.querySelectorAll(".scroll .line > *, .bar h2")]
        .filter((e) => e.innerText.includes("ReLU6"))
        .map((e) => e.scrollWidth > e.clientWidth || e.scrollHeight > e.parentNode.clientHeight)"""
    assert page.driver.execute_script(cut) == [False, False]


def test_a_task_and_a_field_can_be_linked_to(page, tmp_path, gemm):
    path = report(tmp_path, gemm)
    page.open(path)
    page.type(FILTER, "task:5")
    assert page.texts("#shown") == ["1 row"] and len(rkre_json("dump", gemm)) > 50
    page.click(".scroll .line")
    page.click(".setting", "DST_BASE_ADDR")
    address = "#" + page.driver.current_url.split("#")[1]
    assert address == "#submit=0&task=5&field=DPU_DST_BASE_ADDR.DST_BASE_ADDR"
    page.open(path, address)
    assert page.texts(".panel h2")[-1].startswith("Task 5:") and page.is_in_view(".linked")
    page.open(path, "#task=60&field=pad_top")
    assert page.texts(".line.chosen")[0].startswith("0 0 60 ")
    assert page.texts(".linked") == ["PAD_TOP=0"]


def test_a_diff_shows_that_values_vary_and_filters_by_place(page, tmp_path, gemm):
    other = synth(tmp_path / "other.jsonl", 2048, 2048, 96)
    page.open(report(tmp_path, gemm, other), "#field=DPU_DST_BASE_ADDR.DST_BASE_ADDR")
    [line] = page.texts(".panel:first-child .chosen")
    assert re.fullmatch(r"\S+DST_BASE_ADDR \d+ \d+ values \d+ values", line)

    other = change_word(synth(other, 2048, 2048, 64), 0x1040, lambda value: value ^ 1)
    page.open(report(tmp_path, gemm, change_word(other, 0x1010, lambda _: 7 << 4)))
    page.click("button", "By place")
    page.type(FILTER, "CBUF")
    assert page.texts(".panel:first-child .scroll .line") == ["submit 0 task 63 1 DATA_BANK"]
    page.type(FILTER, "task:6")
    assert page.texts(".scroll .line") == []


def test_canvases_follow_the_colour_scheme(page, tmp_path, gemm):
    page.open(report(tmp_path, gemm))
    pixel = """const pen = document.createElement("canvas").getContext("2d");
        pen.drawImage([...document.querySelectorAll("canvas")].find((c) => c.clientWidth), 0, 0);
        return pen.getImageData(200, 6, 1, 1).data[0]"""
    try:
        for scheme, is_light in (("light", True), ("dark", False)):
            features = [{"name": "prefers-color-scheme", "value": scheme}]
            page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
            deadline = time.monotonic() + 30
            while (page.driver.execute_script(pixel) > 128) != is_light:
                assert time.monotonic() < deadline, f"the canvas never turned {scheme}"
                page.settle()
    finally:
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})


def test_timings_and_a_failed_submit(page, tmp_path, gemm):
    lines = read_lines(gemm)
    start = next(i for i, line in enumerate(lines) if line.get("event") == "submit")
    submit, tasks = lines[start], lines[start + 1 : start + 1 + lines[start]["tasks"]]
    good = {"event": "done", "submit": 0, "t": 3_500_000, "task_counter": len(tasks)}
    bad = {"event": "done", "submit": 1, "t": 6_004_000_000, "errno": 110, "task_counter": 7}
    jobs = [submit | {"t": 1_000_000}, *tasks, good, submit | {"id": 1, "t": 4_000_000}, *tasks]
    capture = write_lines(tmp_path / "run.jsonl", [*lines[:start], *jobs, bad, {"event": "end"}])
    page.open(report(tmp_path, capture))
    assert "1failed submit" in page.texts(".totals .bad")
    assert page.texts(".line.chosen")[0].startswith("1 0 7 ")
    assert page.texts("#detail p.bad") == [
        "The submit failed after 6 s: Connection timed out. It had finished 7 tasks."
    ]
    page.click("option", "by time")
    page.click("canvas")
    assert page.texts(".line.chosen")[0].split()[::2][:2] in (["1", "30"], ["1", "31"])
    page.open(tmp_path / "report.html", "#submit=0&task=0")
    assert "The submit took 2.5 ms." in page.texts("#detail p")
