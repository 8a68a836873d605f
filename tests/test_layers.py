"""Every command names layers, on a network that needs no other project's files."""

import csv
import io
import json
import re

import jsonschema
import numpy as np
import pytest
from browser import change_word, report
from networks import CHANNELS, NAMES, PIXELS, edit, network, values
from support import ROOT, read_lines, rkre, rkre_error, rkre_json, write_lines

MIDDLE = {"index": 2, "name": f"Conv:{NAMES[1]}", "op": "Conv"}
IN_WORDS = f"layer 2 Conv {NAMES[1]}"


@pytest.fixture
def net(tmp_path):
    return network(tmp_path / "net.jsonl", *values())


@pytest.fixture
def hangs(tmp_path):
    """The second layer writes where no buffer is."""
    return edit(network(tmp_path / "hangs.jsonl", *values()), 2, 0x4020, lambda _: 0x900000)


def outputs(x, weights):
    results = []
    for w in weights:
        results.append(x := (x.astype(float) @ w).astype(np.float16))
    return [y.T.reshape(1, CHANNELS, PIXELS, 1).astype(np.float32) for y in results]


def test_layers_counts_work_and_traffic(net):
    rows = rkre_json("layers", net)
    assert [(row["index"], row["device"], row["task_count"]) for row in rows] == [
        (0, "cpu", 0),
        (1, "npu", 1),
        (2, "npu", 1),
        (3, "npu", 1),
        (4, "cpu", 0),
    ]
    cube, weights = 2 * PIXELS * CHANNELS, 2 * CHANNELS * CHANNELS
    figures = rows[2]["macs"], rows[2]["bytes_read"], rows[2]["bytes_written"]
    assert figures == (PIXELS * CHANNELS * CHANNELS, cube + weights, cube)
    assert rows[2]["outputs"] == [[1, CHANNELS, PIXELS, 1]]
    total = "7.5 KiB read (features 1.5 KiB, weights 6.0 KiB), 1.5 KiB written"
    for command in (["layers"], ["dump", "--summary"], ["diff", net]):
        assert total in rkre(*command, net).stdout
    jsonschema.validate(
        read_lines(net)[0], json.loads((ROOT / "docs/capture.schema.json").read_text())
    )


@pytest.mark.parametrize(
    ("choice", "chosen"),
    [
        ("2", [2]),
        ("1,3-", [1, 3, 4]),
        ("conv", [1, 2, 3]),
        (NAMES[1], [2]),
        ("/*/Conv", [1, 3]),
        ("t3", [3]),
        (" 1, /head/Conv", [1, 3]),
    ],
)
def test_a_layer_is_chosen_by_index_name_or_operator(net, choice, chosen):
    assert [row["index"] for row in rkre_json("layers", "--layer", choice, net)] == chosen
    assert [task["layer"]["index"] for task in rkre_json("dump", "--layer", choice, net)] == [
        i for i in chosen if i < 4
    ]


def test_the_sample_of_a_graph_opens():
    sample = ROOT / "tests/samples/capture-1-graph.jsonl"
    rows = rkre_json("layers", sample)
    assert [(row["name"], row["task_count"]) for row in rows[1:4]] == [
        (f"Conv:{name}", 1) for name in NAMES
    ]


def test_a_wrong_choice_is_an_error(net):
    assert "'Resize'" in rkre_error("dump", "--layer", "1,Resize", net)
    assert "--model" in rkre_error("layers", ROOT / "tests/samples/capture-1.jsonl")
    assert "needs --tensors" in rkre_error("layers", "--seed", 2, net)
    assert "is for a .rknn model" in rkre_error("layers", "--tensors", net.parent, "--seed", 2, net)


def test_lint_diff_replay_and_minimize_name_the_layer(net, hangs):
    commands = {"lint": [hangs], "diff": [net, hangs], "replay": [hangs], "minimize": [hangs]}
    found = {}
    for command, files in commands.items():
        assert IN_WORDS in rkre(command, *files, status=None).stdout, command
        found[command] = rkre_json(command, *files, status=None)[0]
    assert (
        found["lint"]["layer"] == found["replay"]["layer"] == found["diff"]["b"]["layer"] == MIDDLE
    )
    assert found["minimize"]["tasks"][0]["layer"] == MIDDLE
    for command in ("lint", "diff", "replay"):
        rkre(command, "--layer", "1,3", *commands[command])
        rkre(command, "--layer", "2", *commands[command], status=1)


def test_explain_names_the_layer(hangs):
    line = (
        "RKNPU: failed to wait job, task counter: 1, flags: 0x5, ret = 0, elapsed time: 6000000us\n"
    )
    [found] = rkre_json("explain", "--capture", hangs, input=line)
    assert found["layer"] == MIDDLE


def test_strip_drops_the_names_and_a_listing_keeps_them(net, tmp_path):
    rkre("pack", net, "--strip", "-o", tmp_path / "bug.rkre")
    rows = rkre_json("layers", tmp_path / "bug.rkre")
    assert [row["op"] for row in rows][1:4] == ["Conv"] * 3
    assert not re.search(r'stem|middle|"[tw]\d"', json.dumps(rows))
    assert "lacks the" in rkre_error("layers", "--tensors", tmp_path / "out", tmp_path / "bug.rkre")
    assert not (tmp_path / "out").exists()

    (tmp_path / "net.s").write_text(rkre("dump", "--asm", net).stdout)
    rkre("asm", tmp_path / "net.s", "-o", tmp_path / "again.jsonl")
    assert rkre_json("layers", tmp_path / "again.jsonl") == rkre_json("layers", net)


def test_tensors_are_taken_before_they_are_overwritten(net, tmp_path):
    rows = rkre_json("layers", "--tensors", tmp_path / "out", net)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "000_x.npy",
        "001_stem_Conv.npy",
        "002_b_middle_1_b.npy",
        "003_head_Conv.npy",
    ]
    for row, expected in zip(rows[1:], outputs(*values()), strict=False):
        np.testing.assert_array_equal(np.load(row["files"][0]["file"]), expected, strict=True)


def test_tensors_are_dequantized_and_of_the_first_inference(net, tmp_path):
    header, *events, end = read_lines(net)
    header["graph"]["tensors"][2] |= {"scale": 0.5, "zero_point": 3}
    blank = {"event": "data", "buffer": 1, "by": "cpu", "extents": [[0, 4096, -1]]}
    write_lines(net, [header, *events, blank, events[-4] | {"id": 1}, *events[-3:], end])
    [row] = rkre_json("layers", "--layer", 2, "--tensors", tmp_path / "out", net)
    assert row["task_count"] == 2 and len(list((tmp_path / "out").iterdir())) == 1
    np.testing.assert_array_equal(np.load(row["files"][0]["file"]), (outputs(*values())[1] - 3) / 2)


def test_tensors_stop_at_a_hang_and_say_so(hangs, tmp_path):
    done = rkre("layers", "--tensors", tmp_path / "out", hangs, status=1)
    assert IN_WORDS in done.stderr and "none for 2 layers" in done.stderr
    assert len(list((tmp_path / "out").iterdir())) == 2


def test_diff_finds_the_first_layer_that_differs(net, tmp_path):
    x, weights = values()
    weights[1, 5, 7] += 1
    other = network(tmp_path / "other.jsonl", x, weights)
    first, second = rkre_json("diff", "--run", net, other, status=1)
    a, b = outputs(*values())[1], outputs(x, weights)[1]
    assert (first["a"]["layer"], first["first"], second["first"]) == (MIDDLE, True, False)
    assert (first["differing"], first["largest_error"]) == ((a != b).sum(), np.abs(a - b).max())
    assert first["at"] == list(np.unravel_index(np.abs(a - b).argmax(), a.shape))
    assert first["cosine"] == pytest.approx(np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b))
    assert rkre("diff", "--run", "--layer", 1, net, other).stdout.startswith("0 of 1 ")


def test_a_layer_is_compared_with_a_program_of_its_own(net, tmp_path):
    """The network's other layers are the same as that program, and are not its counterparts."""
    edit(net, 2, 0x1040, lambda _: 0xA2)
    mine, plain = tmp_path / "mine.jsonl", tmp_path / "plain.jsonl"
    rkre(
        "synth",
        "-m",
        PIXELS,
        "-k",
        CHANNELS,
        "-n",
        CHANNELS,
        "--layout",
        "native",
        "--out-dtype",
        "fp16",
        "-o",
        mine,
    )
    for sides in ([net, mine], [mine, net]):
        found = rkre_json("diff", "--layer", 2, *sides, status=1)
        assert [d["field"] for d in found] == ["WEIGHT_BANK", "DATA_BANK"]
        same = rkre("diff", "--layer", 3, *sides).stdout
        assert same.count("1 task in 1 submit") == same.count("2.5 KiB read") == 2
    done = rkre("diff", "--only", "fields", "--layer", "1,3", net, mine)
    assert "some tasks have no counterpart" in done.stderr
    assert "'999'" in rkre_error("diff", "--layer", 999, mine, net)

    header, *events = read_lines(network(plain, *values()))
    write_lines(plain, [{key: value for key, value in header.items() if key != "graph"}, *events])
    rkre("diff", "--layer", "1", net, plain)
    assert {d["b"]["task"] for d in rkre_json("diff", "--layer", 2, net, plain, status=1)} == {1}


def test_replay_names_the_first_layer_that_a_setting_changes(net):
    relu = ["--set", "BS_BYPASS=0@0", "--set", "BS_RELU_BYPASS=0@0"]
    said = rkre("replay", net, *relu).stdout
    negative = (outputs(*values())[0] < 0).sum()
    assert f"first to differ: layer 1 Conv {NAMES[0]}\n  {negative} of 256 elements" in said
    assert [
        d["a"]["layer"]["index"] for d in rkre_json("diff", "--run", *relu, net, net, status=1)
    ] == [1, 2, 3]
    assert "0 of 4 layers' outputs differ" in rkre("replay", net, "--set", "BS_BYPASS=1").stdout
    assert "diff --run --set" in rkre("replay", net, "--json", *relu).stderr


def test_extract_gives_each_layers_weights(net, tmp_path):
    files = rkre_json("extract", net, "-o", tmp_path / "w")
    for file, w in zip(files, values()[1], strict=True):
        np.testing.assert_array_equal(np.load(file["file"]), w.T[:, :, None, None])
    assert "3 fit" in rkre_error("extract", net, "--operand", "weights", "-o", tmp_path / "w.npy")


def test_a_missing_operand_does_not_stop_extract(net, tmp_path):
    done = rkre("extract", net, "--task", 0, "-o", tmp_path / "task")
    assert sorted(path.name for path in (tmp_path / "task").iterdir()) == [
        "input.npy",
        "weights.npy",
    ]
    assert "left out" in done.stderr and "output" in done.stderr


def test_the_pipeline_is_one_line(tmp_path):
    options = [
        "--dtype",
        "int8",
        "--out-dtype",
        "int8",
        "--scale",
        16668,
        "--shift",
        8,
        "--zero-point",
        -3,
    ]
    rkre("synth", "-m", 4, "-k", 32, "-n", 32, *options, "-o", tmp_path / "gemm.jsonl")
    [task] = rkre_json("dump", "--brief", tmp_path / "gemm.jsonl")
    assert task["pipeline"] == "out = sat8(((conv * 16668) >> 8) - 3)"


def test_a_quantized_constant_is_told_from_a_zero_point(tmp_path):
    """As the vendor adds one: BS takes the zero point off, and BN adds."""
    path = tmp_path / "add.jsonl"
    rkre("synth", "--op", "add", "--dtype", "int8", "--input", "16x4x4", "-o", path)
    for offset, value in {0x4040: 0x20050, 0x4044: 117, 0x4060: 0x53, 0x4070: 0x383}.items():
        change_word(path, offset, lambda _, value=value: value)
    assert rkre_json("dump", "--brief", path)[0]["summary"] == "int8 copy 4x4x16, requantize"
    change_word(change_word(path, 0x4060, lambda _: 0x20050), 0x4064, lambda _: 9)
    [task] = rkre_json("dump", "--brief", path)
    assert task["summary"].endswith(", add a constant") and "in + 117 + 9" in task["pipeline"]


INKED = """const canvas = document.querySelector("#network canvas");
    const pen = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    pen.drawImage(canvas, 0, 0);
    const { data } = pen.getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let i = 0; i < data.length; i += 4)
        count += arguments[0].every((value, channel) => data[i + channel] === value);
    return count"""


def test_the_page_groups_tasks_and_draws_the_traffic(page, net, tmp_path):
    path = report(tmp_path, net)
    page.open(path)
    assert page.texts(".line.group") == [
        f"{i} Conv {name} 1x32x8x1" for i, name in enumerate(NAMES, 1)
    ]
    assert page.texts("#shown") == ["3 rows"] and page.all("#detail b b") == []
    written, weights = (
        page.driver.execute_script(INKED, colour)
        for colour in ([0xE0, 0x89, 0x2B], [0xA0, 0x66, 0xCF])
    )
    assert written and weights == pytest.approx(4 * written, rel=0.2)

    page.click(".line.group", "middle")
    assert page.driver.current_url.endswith("#layer=2")
    assert page.texts(".layer b") == [f"Layer 2, Conv: {NAMES[1]}"]
    assert page.texts(".pipeline") == ["out = fp16(conv)"]
    page.click(".layer button", "to 3")
    page.click("button", "Layers")
    assert page.texts(".line.chosen") == ["3 Conv /head/Conv 1x32x8x1 1 8.19 k 2.5 KiB 512 B"]
    page.open(path, "#layer=4")
    assert "on the CPU" in page.texts(".layer")[0]


def test_reports_name_layers_in_a_diff_and_in_csv(page, net, hangs, tmp_path):
    page.open(report(tmp_path, net, hangs))
    page.click("button", "By place")
    assert page.texts(".line.chosen")[0].startswith("submit 0 task 1, layer 2 Conv")
    rows = csv.DictReader(io.StringIO(rkre("report", "--csv", net).stdout))
    assert [(row["layer"], row["layer_name"]) for row in rows] == [
        (str(i), f"Conv:{name}") for i, name in enumerate(NAMES, 1)
    ]
