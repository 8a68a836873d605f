"""rkre learn on made-up captures, where the truth is known."""

import json
import os
import random

import pytest
from formulas import (
    WIDE_FIELD,
    compiled,
    draw_points,
    holds_far_out,
    random_problem,
    write_capture,
    write_captures,
)
from support import ROOT, rkre, rkre_error, rkre_json

FULL = bool(os.environ.get("RKRE_FULL"))
UNKNOWN = 0x1190  # the RK3588 has no register here


def learn(folder, points, registers, *options):
    """The varying fields, by register."""
    found = {}
    for field in rkre_json("learn", *write_captures(folder, points, registers), *options):
        if field["varies"]:
            found.setdefault(int(field["register"], 16), []).append(field)
    return found


def learn_formula(folder, text, points, offset=WIDE_FIELD):
    return learn(folder, points, {offset: list(map(compiled(text), points))})[offset]


def sample(count=40, top=200, seed=1):
    return draw_points(random.Random(seed), count, top)


def test_random_formulas_hold_at_ten_times_the_range(tmp_path):
    count = 200 if FULL else 40
    missed = []
    for seed in range(count):
        text, points, values = random_problem(seed)
        (field,) = learn(tmp_path, points, {WIDE_FIELD: values})[WIDE_FIELD]
        if field["formula"]:
            assert list(map(compiled(field["formula"]), points)) == values
        if not holds_far_out(field["formula"], text):
            missed.append((text, field["formula"]))
    print(f"{count - len(missed)} of {count} recovered")
    assert len(missed) <= count // 10, missed


NOISE = {
    "bit": lambda rng, p: rng.getrandbits(1),
    "two bits": lambda rng, p: rng.getrandbits(2),
    "byte": lambda rng, p: rng.getrandbits(8),
    "word": lambda rng, p: rng.getrandbits(32),
    "rare": lambda rng, p: 4096 * (rng.random() < 0.2),
    "magnitudes": lambda rng, p: 1 << rng.randrange(12),
    "jitter": lambda rng, p: p["x"] * p["y"] + rng.randrange(50),
}


@pytest.mark.parametrize("kind", NOISE)
def test_noise_gets_no_formula(tmp_path, kind):
    for seed in range(30 if FULL else 1):
        rng, points = random.Random(f"{kind}{seed}"), sample(seed=seed)
        values = [NOISE[kind](rng, point) for point in points]
        (field,) = learn(tmp_path, points, {WIDE_FIELD: values})[WIDE_FIELD]
        assert field["formula"] is None, seed
        assert "more samples" in field["trouble"]


@pytest.mark.parametrize("count", [3, 5, 8, 12])
def test_a_little_noise_gets_no_formula(tmp_path, count):
    for seed in range(40 if FULL else 3):
        rng, points = random.Random(-seed), sample(count, seed=seed + 100)
        values = [rng.getrandbits(rng.choice([4, 8, 16])) for _ in points]
        found = learn(tmp_path / str(seed), points, {WIDE_FIELD: values})
        assert found[WIDE_FIELD][0]["formula"] is None, seed


@pytest.mark.parametrize(
    ("count", "text"),
    [(3, "x"), (4, "x - 1"), (5, "x * y"), (6, "x * y * 2"), (10, "align(x, 16) * y")],
)
def test_a_few_samples_give_a_simple_formula(tmp_path, count, text):
    (field,) = learn_formula(tmp_path, text, sample(count))
    assert holds_far_out(field["formula"], text)


@pytest.mark.parametrize(
    "text",
    [
        "x * 1237 + y * 89 + 40000",
        "min(x * y, 9973)",
        "max(min(x + y, 300), 120)",
        "ceil_div(x * y, 75) - 1",
        "align(x, 16) * align(y, 32) / 8",
        "x / 16 * y + x % 16",
        "100000 / (x + y)",
        "select(x > y, x * 3, y + 1000)",
        "select(x <= 64, x * y, ceil_div(y, 4))",
        "select(x % 2 == 0, x * y, x + y)",
    ],
)
def test_constants_and_thresholds_are_solved_for(tmp_path, text):
    points = sample(60) + [{"x": 64, "y": 90}, {"x": 65, "y": 70}, {"x": 9, "y": 9}]
    points += [{"x": 31, "y": 30}, {"x": 199, "y": 200}]
    (field,) = learn_formula(tmp_path, text, points)
    assert holds_far_out(field["formula"], text), field


def test_what_rests_on_one_odd_sample_has_rivals(tmp_path):
    points = [*sample(), {"x": 1, "y": 50}]
    values = [*(p["x"] * p["y"] for p in points[:-1]), 77]
    (field,) = learn(tmp_path, points, {0x1034: values})[0x1034]
    assert field["rivals"]
    for text in (field["formula"], *field["rivals"]):
        assert list(map(compiled(text), points)) == values


def test_cases_by_label(tmp_path):
    rng = random.Random(2)
    points = [p | {"mode": rng.choice([0, 2, 6]), "wide": rng.getrandbits(1)} for p in sample(150)]
    text = "select(mode == 6, x * y, select(wide, align(x, 4), 7 * y - 1))"
    table = "select(mode == 0, 17, select(mode == 2, 5, 300))"
    found = learn(
        tmp_path,
        points,
        {WIDE_FIELD: list(map(compiled(text), points)), 0x1034: list(map(compiled(table), points))},
    )
    far = [p | {"mode": m, "wide": w} for p in sample(top=2000) for m in (0, 2, 6) for w in (0, 1)]
    for offset, truth in ((WIDE_FIELD, text), (0x1034, table)):
        ours = compiled(found[offset][0]["formula"])
        assert list(map(ours, far)) == list(map(compiled(truth), far))


def test_negative_values(tmp_path):
    points = sample()
    values = [p["x"] - 4 * p["y"] for p in points]
    found = learn(tmp_path, points, {WIDE_FIELD: values, 0x1080: [v & 0xFFFFFFF for v in values]})
    assert found[WIDE_FIELD][0]["signed"]
    for (field,) in found.values():
        assert holds_far_out(field["formula"], "x - 4 * y")


def test_a_field_can_refer_to_another(tmp_path):
    points = sample(300)
    first = list(map(compiled("select(x > 128, align(x * y, 48), x * 5 + y / 3)"), points))
    second = [v // 7 + v % 13 for v in first]
    found = learn(tmp_path, points, {WIDE_FIELD: first, 0x1034: second})
    assert "CNA_WEIGHT_SIZE0.WEIGHT_BYTES" in found[0x1034][0]["formula"]


def test_evidence_and_rivals(tmp_path):
    points = [{"x": 32 * p["x"], "y": p["y"], "z": p["y"]} for p in sample()]
    found = learn(
        tmp_path,
        points,
        {WIDE_FIELD: [p["y"] + 1 for p in points], 0x1034: [p["x"] - 1 for p in points]},
    )
    (twin,), (alone,) = found[WIDE_FIELD], found[0x1034]
    assert (twin["formula"], twin["rivals"]) == ("y + 1", ["z + 1"])
    assert alone["formula"] == "x - 1"
    assert alone["rivals"] == []
    assert (alone["samples"], alone["held_back"], alone["held_right"]) == (40, 8, 8)
    assert alone["range"] == {"x": [min(p["x"] for p in points), max(p["x"] for p in points)]}


def test_a_missing_label_is_named_as_the_trouble(tmp_path):
    points = sample(20) * 2
    found = learn(tmp_path, points, {WIDE_FIELD: [p["x"] + i // 20 for i, p in enumerate(points)]})
    assert "label is missing" in found[WIDE_FIELD][0]["trouble"]


def test_no_label_varies(tmp_path):
    found = learn(tmp_path, sample(1) * 8, {WIDE_FIELD: [3, 90, 17, 4, 555, 61, 7, 1200]})
    assert not found[WIDE_FIELD][0]["formula"]
    assert "label is missing" in found[WIDE_FIELD][0]["trouble"]


def test_the_order_of_files_changes_nothing(tmp_path):
    _, points, values = random_problem(3)
    files = write_captures(tmp_path, points, {WIDE_FIELD: values})
    assert rkre("learn", *files).stdout == rkre("learn", *reversed(files)).stdout


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("((x - 1) << 16) + y * 2", {"31:16": "x - 1", "15:0": "y * 2"}),
        ("(y << 8) + x", {"31:8": "y", "7:0": "x"}),
        (
            "(ceil_div(x, 32) << 20) + (y << 8) + x % 8",
            {"31:20": "ceil_div(x, 32)", "19:8": "y", "7:0": "x % 8"},
        ),
        ("x * y * 4", {"31:0": "x * y * 4"}),
        ("x * 37 + y", {"31:0": "x * 37 + y"}),
        ("x - y", {"31:0": "x - y"}),
        ("min(x, 64) * y * 4", {"31:0": "min(x, 64) * y * 4"}),
    ],
)
def test_fields_of_an_unknown_register(tmp_path, text, expected):
    fields = learn_formula(tmp_path, text, sample(), UNKNOWN)
    assert [field["bits"] for field in fields] == list(expected)
    for field in fields:
        assert field["inferred"]
        assert holds_far_out(field["formula"], expected[field["bits"]])


def test_noise_beside_a_formula_in_an_unknown_register(tmp_path):
    rng, points = random.Random(5), sample()
    values = [p["x"] << 16 | rng.getrandbits(8) for p in points]
    fields = learn(tmp_path, points, {UNKNOWN: values})[UNKNOWN]
    assert [(f["bits"], f["formula"]) for f in fields] == [("31:16", "x"), ("15:0", None)]


def test_addresses_are_found_by_moving_buffers(tmp_path):
    rng = random.Random(6)
    for i, point in enumerate(sample(10) * 2):
        first, second = (rng.randrange(1 << 10, 1 << 11) << 20 for _ in range(2))
        registers = {UNKNOWN: second + (1 << 31) + point["x"] * 16, UNKNOWN + 4: point["y"]}
        buffers = [(first, 4096), (second + (1 << 31), 8192)]
        write_capture(tmp_path / f"{i}.jsonl", point, registers, buffers)
    address, plain = rkre_json("learn", tmp_path, "-o", tmp_path / ".proposal")
    assert (address["field"], address["buffer"]) == ("ADDRESS", "buffer 2")
    assert address["formula"] == "x * 16"
    assert "buffer" not in plain
    listing = rkre("dump", "--dict", tmp_path / ".proposal", tmp_path / "0.jsonl").stdout
    assert "ADDRESS" in listing


def test_labels_that_cannot_serve(tmp_path):
    points = sample(10)
    points[3]["extra"] = 1
    files = write_captures(tmp_path, points, {WIDE_FIELD: [p["x"] for p in points]})
    done = rkre("learn", "--json", *files, "--ignore-label", "x")
    assert "label extra is left out" in done.stderr
    assert json.loads(done.stdout)["formula"] is None


def test_bad_input(tmp_path):
    captures = ROOT / "captures"
    assert "missing.jsonl" in rkre_error("learn", tmp_path / "missing.jsonl")
    (tmp_path / "idle.jsonl").write_text('{"rkre":1}\n{"event":"end"}\n')
    assert "no task" in rkre_error("learn", tmp_path / "idle.jsonl")
    mixed = [captures / soc / "marked.rkre" for soc in ("rk3588", "rk3568")]
    assert "one at a time" in rkre_error("learn", *mixed)
    assert "--fill index" in rkre_error(
        "learn", "--layouts", captures / "rk3588/int8-4x32x32.jsonl"
    )
    assert "--like" in rkre_error("learn", "--like", "rk9999", mixed[0])
