"""The reference and the reports, as a browser shows them, and the reports' CSV and JSON."""

import csv
import io
import shutil

import pytest
from browser import change_word, report, synth
from support import read_lines, rkre, rkre_error, rkre_json, write_lines

HOSTILE = "</script><img src=x onerror=alert(1)><!--"


def hostile_capture(tmp_path):
    lines = read_lines(synth(tmp_path / "plain.jsonl", 4, 64, 32))
    lines[0] |= {"runtime": {"version": HOSTILE}, "source": "<b>x</b>"}
    roles = {"a": "=1+2", "b_packed": '"><svg>,\x1b[2J', "c": "</script><img>"}
    for line in lines:
        if line.get("role") in roles:
            line["role"] = roles[line["role"]]
    return write_lines(tmp_path / "<img src=x>.jsonl", lines)


@pytest.mark.parametrize("soc", ["rk3588", "rk3576", "rk3568"])
def test_the_reference_opens_at_a_register(page, tmp_path, soc):
    rkre("doc", "--soc", soc, "-o", tmp_path / "isa.html")
    page.open(tmp_path / "isa.html", "#cna_conv_con1")
    assert page.is_in_view("#cna_conv_con1")
    assert "IN_PRECISION" in page.texts("#cna_conv_con1 .diagram .field")
    assert len(page.all("#index a.register")) == len(rkre_json("reg", "--soc", soc))


def test_the_reference_searches_and_decodes(page, tmp_path):
    rkre("doc", "-o", tmp_path / "isa.html")
    page.open(tmp_path / "isa.html")
    for query in ["0x1040", "weight_bank", "REG_CNA_CBUF_CON0", "CNA_CBUF_CON0.DATA_BANK"]:
        page.type("#search", query)
        assert page.texts("section > :first-child")[0] == "CNA_CBUF_CON0", query
        assert len(page.texts("section")) < 12

    page.type("#cna_cbuf_con0 input", "0xb1")
    assert page.texts("#cna_cbuf_con0 .decoded")[-2:] == ["= 11", "= 1"]

    page.type("#search", "tiling schedule")
    assert page.texts("#found") == ["1 section"]
    page.click("#cna_cbuf_con0 a", "cbuf-overflow")
    page.settle()
    assert page.is_in_view("#hazard-cbuf-overflow")

    page.type("#search", "nothing has this text")
    assert page.texts("section") == []


def test_a_capture_shows_its_tasks_and_links_to_the_reference(page, tmp_path):
    capture = synth(tmp_path / "gemm.jsonl", 512, 2048, 96, "--cores", 3)
    tasks = rkre_json("dump", capture)
    page.open(report(tmp_path, capture))
    assert f"{len(tasks)} tasks" in page.texts(".totals span")[1].replace("tasks", " tasks")

    page.type(".bar input[type=search]", "core:2")
    last_core = [task for task in tasks if task["core"] == 2]
    assert page.texts("#shown") == [f"{len(last_core)} rows"]
    page.click(".scroll .line")
    page.click("label", "zeros")
    shown = page.driver.execute_script(
        "return [...document.querySelectorAll('.words td[title]')].map((cell) => cell.title)"
    )
    assert shown == last_core[0]["words"].split()
    assert "DATAIN_CHANNEL=2048" in page.texts(".setting")
    assert any(text.startswith("DST_BASE_ADDR=c+0x") for text in page.texts(".setting"))

    page.click(".words a", "CNA_CBUF_CON0")
    page.settle()
    assert page.is_in_view("#cna_cbuf_con0")
    page.driver.back()
    page.settle()
    assert page.is_in_view("#detail")

    page.click("button", "Buffers")
    assert any("b_packed" in line for line in page.texts(".scroll .line"))


def test_a_capture_opens_at_its_first_error(page, tmp_path):
    capture = synth(tmp_path / "gemm.jsonl", 512, 2048, 64)
    change_word(capture, 0x1040, lambda value: value & ~0xFF | 0xB1)
    page.open(report(tmp_path, capture))
    last = rkre_json("dump", capture)[-1]["task"]
    assert page.texts(".panel h2")[-1].startswith(f"Task {last}:")
    assert "cbuf-overflow" in page.texts("#detail b.bad")
    assert "DATA_BANK=1" in page.texts(".setting.changed")


def test_a_diff_shows_the_changed_field(page, tmp_path):
    before = synth(tmp_path / "before.jsonl", 512, 2048, 64)
    page.open(report(tmp_path, before, before))
    assert page.texts(".totals .good") == ["No differences"]

    after = synth(tmp_path / "after.jsonl", 512, 2048, 64)
    change_word(after, 0x1010, lambda value: 7 << 4)
    page.open(report(tmp_path, before, after))
    assert "CNA_CONV_CON2.FEATURE_GRAINS 1 32 7" in page.texts(".scroll .line")
    page.click("button", "By place")
    page.click(".scroll .line", "submit 0 task 15")
    page.click("#detail a", "CNA_CONV_CON2")
    page.settle()
    assert page.is_in_view("#cna_conv_con2")

    rows = csv.DictReader(io.StringIO(rkre("report", "--csv", before, after).stdout))
    (row,) = (row for row in rows if row["part"] == "fields")
    assert (row["a_task"], row["a"], row["b_task"], row["b"]) == ("15", "32", "15", "7")


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    for k in range(32, 513, 32):
        synth(folder / f"<b>{k}.jsonl", 1, k, 16)
    return folder


def test_a_sweep_plots_each_field_with_its_formula(page, tmp_path, sweep):
    page.open(report(tmp_path, sweep))
    page.type(".bar input[type=search]", "DATAIN_CHANNEL_REAL")
    assert page.texts(".formula") == ["k - 1"]
    assert page.texts(".plots h2") == ["against k"]
    # The sixteen points lie apart, and nothing else in the plot is blue.
    blue_runs = """const canvas = document.querySelector(".plots canvas");
        const { width, height } = canvas;
        const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
        const blue = new Set();
        for (let i = 0; i < data.length; i += 4)
            if (data[i + 3] > 100 && data[i + 2] > data[i] + 100) blue.add((i / 4) % width);
        return [...blue].filter((x) => !blue.has(x - 1)).length"""
    assert page.driver.execute_script(blue_runs) == 16
    page.click("label", "log")
    page.click("label", "constants")
    page.type(".bar input[type=search]", "CONV_X_STRIDE")
    page.click(".scroll .line", "CONV_X_STRIDE")
    assert page.all(".plots") == []


def test_a_sweep_as_csv(sweep):
    rows = list(csv.DictReader(io.StringIO(rkre("report", "--csv", sweep).stdout)))
    assert sorted(int(row["k"]) for row in rows) == list(range(32, 513, 32))
    assert all(row["CNA_DATA_SIZE1.DATAIN_CHANNEL"] == row["k"] for row in rows)


def test_19000_tasks_make_a_small_page_that_draws_only_what_is_in_view(page, tmp_path):
    lines = read_lines(synth(tmp_path / "one.jsonl", 3200, 2048, 64))
    start = next(i for i, line in enumerate(lines) if line.get("event") == "submit")
    submit, tasks = lines[start], lines[start + 1 : start + 1 + lines[start]["tasks"]]
    assert len(tasks) == 100
    jobs = [line for i in range(190) for line in [submit | {"id": i}, *tasks]]
    capture = write_lines(tmp_path / "long.jsonl", [*lines[:start], *jobs, {"event": "end"}])
    path = report(tmp_path, capture)
    assert path.stat().st_size < capture.stat().st_size / 4

    page.open(path)
    assert page.texts("#shown") == ["19,000 rows"]
    page.driver.execute_script("document.querySelector('.list .scroll').scrollTop = 1e9")
    page.settle()
    assert page.texts(".scroll .line")[-1].startswith("189 0 99 ")
    assert len(page.all("main *")) < 2000

    page.click("canvas")
    assert page.texts(".line.chosen")[0].split()[0] in map(str, range(85, 100))
    page.type(".bar input[type=search]", "submit:177 task:42")
    assert page.texts("#shown") == ["1 row"]


def test_text_from_a_capture_stays_text(page, tmp_path):
    capture = hostile_capture(tmp_path)
    for operands in [[capture], [capture, synth(tmp_path / "other.jsonl", 8, 64, 32)]]:
        page.open(report(tmp_path, *operands))
        assert page.all("img, svg, #facts b") == []
        assert "<img src=x>.jsonl" in page.driver.title
        assert "<img src=x>.jsonl" in page.texts("#title")[0]
    page.open(report(tmp_path, capture))
    assert "runtime " + HOSTILE in page.texts(".chip")
    assert "</script><img>+0x0" in page.texts(".scroll .line")[0]


def test_text_from_a_capture_stays_text_in_csv(tmp_path):
    text = rkre("report", "--csv", hostile_capture(tmp_path)).stdout
    (row,) = csv.DictReader(io.StringIO(text))
    assert row["summary"].startswith("fp16 GEMM 4x64x32")
    assert row["input"] == "'=1+2+0x0"
    assert row["weights"] == '"><svg>,\\x1b[2J+0x0'
    assert "\x1b" not in text


def test_json_gives_the_rows(tmp_path):
    rows = rkre_json("report", synth(tmp_path / "gemm.jsonl", 4, 64, 32))
    assert (rows[0]["row"], rows[0]["soc"]) == ("capture", "rk3588")
    assert rows[-1] == {"row": "end", "errors": 0, "warnings": 0, "cut": ""}
    (task,) = (row for row in rows if row["row"] == "task")
    assert (task["input"], task["output"]) == ("a+0x0", "c+0x0")


def test_a_capture_with_no_tasks_or_no_end_opens(page, tmp_path):
    page.open(report(tmp_path, write_lines(tmp_path / "cut.jsonl", [{"rkre": 1}])))
    assert page.texts("#detail") == ["The capture holds no tasks."]
    assert page.texts(".totals .warn")[-1]


def test_a_failed_report_leaves_the_old_one(tmp_path):
    capture = synth(tmp_path / "gemm.jsonl", 4, 64, 32)
    good = report(tmp_path, capture).read_bytes()
    damaged = shutil.copy(capture, tmp_path / "damaged.jsonl")
    damaged.write_text(damaged.read_text().replace('"words":"', '"words":"zz'))
    assert "damaged.jsonl" in rkre_error("report", damaged, "-o", tmp_path / "report.html")
    assert (tmp_path / "report.html").read_bytes() == good
