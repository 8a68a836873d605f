"""`rkre synth` against the words of librknnrt: recorded, live, and from a board."""

import json
import math
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import (
    PUBLIC,
    RUNTIME,
    corpus,
    corpus_capture,
    needs_runtime,
    needs_shared,
    read_lines,
    rkre,
)

FULL = bool(os.environ.get("RKRE_FULL"))
SEED = int(os.environ.get("RKRE_SEED", "1"))
DTYPES = {0: "int8", 2: "fp16", 6: "int4"}
LAYOUTS = ["normal", "native"]
# The multiples of K and N that the runtime takes.
UNITS = {
    "rk3588": {"fp16": (32, 16), "int8": (32, 32), "int4": (32, 64)},
    "rk3568": {"fp16": (16, 8), "int8": (32, 16)},
}


def program(lines):
    """The first core's tasks, with each address as an offset into the buffer that it belongs to."""
    bases = {e["role"]: int(e["address"], 16) for e in lines if e.get("event") == "buffer"}
    bases = {
        "0010": bases["regcmd"],
        "1070": bases["a"],
        "1110": bases.get("b_packed", bases.get("b")),
        "4020": bases["c"],
    }

    def relative(word):
        base = bases.get(word[12:])
        return word if base is None else (word[:4], (int(word[4:12], 16) - base) % 2**32, word[12:])

    submit = next(e for e in lines if e.get("event") == "submit")
    count = submit["slots"][0][1] or submit["task_number"]
    return [
        (t["enable_mask"], t["int_mask"], t["amount"], [relative(w) for w in t["words"].split()])
        for t in [e for e in lines if e.get("event") == "task"][:count]
    ]


def synth_like(header):
    """The lines of our capture for the labels of another, and whether it claims to be the same."""
    labels = header["labels"]
    options = ["--soc", header["soc"], "--dtype", DTYPES[labels["dtype"]]]
    options += ["--ac-layout", LAYOUTS[labels["ac_native"]]]
    options += ["--b-layout", LAYOUTS[labels["b_native"]]]
    options += ["-m", labels["m"], "-k", labels["k"], "-n", labels["n"]]
    done = rkre("synth", *options, "-o", "-")
    return [json.loads(line) for line in done.stdout.splitlines()], "oracle: vendor" in done.stderr


def difference(vendor):
    lines, claims_vendor = synth_like(vendor[0])
    ours, theirs = program(lines), program(vendor)
    if ours == theirs:
        return None if claims_vendor else f"{vendor[0]['labels']}: equal, but not said to be"
    if not claims_vendor:
        return "departs"
    flat = ([word for task in tasks for word in task[3]] for tasks in (ours, theirs))
    words = ((a, b) for a, b in zip(*flat, strict=False) if a != b)
    return f"{vendor[0]['labels']}: {len(ours)} and {len(theirs)} tasks; {next(words, '')}"


def differences(load, items):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda item: difference(load(item)), items))


@needs_shared
@pytest.mark.parametrize(("soc", "count"), [("rk3588", 1734), ("rk3568", 538)])
def test_equals_the_recorded_corpus(soc, count):
    entries = corpus(soc)
    assert len(entries) == count
    found = differences(corpus_capture, entries if FULL else entries[::5])
    assert [line for line in found if line] == []


def draw_shape(source, soc):
    """Any size of each side, though not of all three at once, to keep captures small."""

    def spread(most):
        return int(math.exp(source.uniform(0, math.log(most + 1))))

    def nudge():
        return source.randint(-1, 1)

    while True:
        dtype, native = source.choice(list(UNITS[soc])), source.randrange(2)
        k_unit, n_unit = UNITS[soc][dtype]
        most = 10240 // k_unit
        k = k_unit * source.choice(
            [spread(most), source.randint(1, most), 1 << source.randrange(9)]
        )
        m = source.choice([spread(2047), spread(20000), (1 << source.randrange(1, 14)) + nudge()])
        n = n_unit * source.choice([spread(40000 // n_unit), (2 << source.randrange(11)) + nudge()])
        rows_per_task = (
            1 if not native and (dtype == "int4" or k > 8192 or n > 16384) else 16384 / k
        )
        tasks_across = max(1, k * n / 32768 if soc == "rk3568" else n / 8000)
        if max(m * k, k * n, m * n) < 12e6 and m / rows_per_task * tasks_across < 150:
            # Under emulation the runtime is slow to pack a large B.
            b_layout = source.choice(LAYOUTS) if k * n < 1e6 else "native"
            return dtype, LAYOUTS[native], b_layout, m, k, n


@needs_runtime
@pytest.mark.parametrize(("soc", "count"), [("rk3588", 1500), ("rk3568", 700)])
def test_equals_the_live_runtime(tmp_path, soc, count):
    source = random.Random(SEED)
    shapes = {draw_shape(source, soc) for _ in range(count if FULL else count // 20)}
    keys = ["dtype", "ac_layout", "b_layout", "m", "k", "n"]
    listing = "".join(
        json.dumps(dict(zip(keys, shape, strict=True))) + "\n" for shape in sorted(shapes)
    )
    (tmp_path / "shapes").write_text(listing)
    options = ["--soc", soc, "--fill", "zero", "--shapes", tmp_path / "shapes"]
    rkre("sweep", "--runtime", RUNTIME, *options, "-o", tmp_path / "out", timeout=3000)
    files = sorted((tmp_path / "out").glob("*.jsonl"))
    assert len({path.name.rsplit("-", 1)[0] for path in files}) > 2 * len(UNITS[soc]), "all layouts"
    found = differences(read_lines, files)
    print(f"{soc}: {found.count(None)} equal, {found.count('departs')} depart, of {len(shapes)}")
    assert [line for line in found if line not in (None, "departs")] == []
    assert found.count(None) > 0.9 * len(shapes)


@needs_runtime
@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        ("--dtype int8 -m 3000 -k 32 -n 32", "vendor-overflows"),
        ("--dtype int8 --layout native -m 8193 -k 32 -n 32", "vendor-overflows"),
        ("--dtype int8 --layout native -m 2048 -k 32 -n 16 --soc rk3568", "vendor-overflows"),
        ("--dtype int8 -m 5200 -k 32 -n 11264", "vendor-stale-weights"),
    ],
)
def test_departs_only_from_programs_that_lint_rejects(tmp_path, shape, reason):
    rkre("probe", "--runtime", RUNTIME, *shape.split(), "--no-compute", "-o", tmp_path / "vendor")
    rkre("lint", tmp_path / "vendor", status=1)
    done = rkre("synth", *shape.split(), "--json", "-o", tmp_path / "ours")
    assert json.loads(done.stdout)["reasons"] == [reason]
    rkre("lint", tmp_path / "ours")


@needs_runtime
@pytest.mark.parametrize(
    "shape",
    [
        "-m 19 -k 32 -n 8176",
        "-m 35 -k 3424 -n 16",
        "-m 25 -k 4448 -n 16",
        "--layout native -m 2051 -k 160 -n 64",
        "--layout native -m 8193 -k 1024 -n 16",
        "--layout native --dtype int4 -m 6144 -k 96 -n 2112",
        "--soc rk3568 -m 1 -k 16 -n 8192",
        "--soc rk3568 -m 3000 -k 16 -n 8",
    ],
)
def test_equals_the_live_runtime_at_the_edges(tmp_path, shape):
    options = [*shape.split(), "--no-compute", "--fill", "zero", "-o", tmp_path / "vendor"]
    rkre("probe", "--runtime", RUNTIME, *options)
    assert difference(read_lines(tmp_path / "vendor")) is None


@needs_runtime
@pytest.mark.parametrize("dtype", ["fp16", "int8"])
def test_a_fresh_one_task_shape_diffs_as_equal(tmp_path, dtype):
    shape = ["--dtype", dtype, "-m", 23, "-k", 416, "-n", 352]
    rkre("probe", "--runtime", RUNTIME, *shape, "-o", tmp_path / "vendor.jsonl")
    rkre("synth", *shape, "-o", tmp_path / "ours.jsonl")
    assert program(read_lines(tmp_path / "ours.jsonl")) == program(
        read_lines(tmp_path / "vendor.jsonl")
    )
    rkre("diff", "--only", "words", tmp_path / "vendor.jsonl", tmp_path / "ours.jsonl")


@needs_shared
@pytest.mark.parametrize(("dtype", "n"), [("fp16", 16), ("int8", 32)])
def test_register_state_equals_the_board_capture(tmp_path, dtype, n):
    def state(words):
        addresses = (0x1070, 0x1110, 0x4020)
        writes = {word & 0xFFFF: word >> 16 for word in words}
        return {at: value for at, value in writes.items() if at >= 0x1000 and at not in addresses}

    text = (PUBLIC / "oRKLLM+ork-driver" / f"matmul_{dtype}_M4_K32_N{n}.words").read_text()
    halves = [int(half, 16) for half in text.split()]
    board = state(low | high << 32 for low, high in zip(halves[::2], halves[1::2], strict=True))
    raw = tmp_path / "regcmd"
    rkre("synth", "--dtype", dtype, "-m", 4, "-k", 32, "-n", n, "--format", "regcmd", "-o", raw)
    data = raw.read_bytes()
    ours = state(int.from_bytes(data[i : i + 8], "little") for i in range(0, len(data), 8))
    assert len(board) > 100
    assert ours == board
