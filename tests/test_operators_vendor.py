"""rkre synth's convolutions against the vendor's layers, and the bytes that its plans move."""

import json
import lzma
import os

import numpy as np
import pytest
from support import SHARED, needs_shared, rkre, rkre_json

FULL = bool(os.environ.get("RKRE_FULL"))
# Sizes, strides, padding and the CBUF's split, with the bits that count. Toolkits differ in the
# upper bits of DATAIN_CHANNEL_REAL, and a fused SiLU widens the output.
RK3588 = dict.fromkeys(
    [0x100C, 0x1014, 0x1020, 0x1028, 0x102C, 0x1030, 0x1034, 0x1038, 0x1040, 0x1044, 0x1068]
    + [0x107C, 0x1080, 0x1084, 0x1088, 0x3014, 0x3018, 0x4024, 0x4030, 0x4034, 0x4038, 0x403C]
    + [0x4058, 0x405C, 0x40C0],
    0xFFFFFFFF,
) | {0x1024: 0x003FFFFF, 0x4050: 0x7FC}
RK3568 = dict.fromkeys(
    [0x100C, 0x1014, 0x1020, 0x1028, 0x102C, 0x1030, 0x1034, 0x1038, 0x1040, 0x1044, 0x107C]
    + [0x1080, 0x1084, 0x1088, 0x3010, 0x3014, 0x4024, 0x4030, 0x4034, 0x4038, 0x403C, 0x40C0],
    0xFFFFFFFF,
) | {0x1024: 0x003FFFFF, 0x1068: 0xFF, 0x4050: 0x7FC}
RK3576 = dict.fromkeys(
    [0x100C, 0x1014, 0x1018, 0x101C, 0x1020, 0x1024, 0x1028, 0x102C, 0x1030, 0x1034, 0x1038]
    + [0x103C, 0x1040, 0x1044, 0x1078, 0x107C, 0x1080, 0x1090, 0x1094, 0x1098, 0x118C, 0x301C]
    + [0x3020, 0x401C, 0x4020, 0x4024, 0x4028, 0x402C, 0x4030, 0x4034, 0x40B8],
    0xFFFFFFFF,
) | {0x4050: 0xFFFF}
GEOMETRY = {"rk3588": RK3588, "rk3568": RK3568, "rk3576": RK3576}
SIZES = {0: 1, 2: 2, 4: 4, 5: 4}


def states(tasks):
    """The registers of each convolution, with what it inherits from two tasks before."""
    groups, found = [{}, {}], []
    for words in tasks:
        written = {word & 0xFFFF: word >> 16 & 0xFFFFFFFF for word in words}
        if 0x1088 in written or 0x1070 in written:
            groups = [groups[1], groups[0] | written]
            found.append(groups[1])
    return found


def moved(tasks):
    total = 0
    for r in tasks:
        features = (r[0x1020] >> 16) * (r[0x1020] & 0x7FF) * (r[0x1024] & 0xFFFF)
        outputs = (r[0x4030] + 1) * (r[0x4034] + 1) * ((r[0x403C] & 0x1FFF) + 1)
        total += features * SIZES[r[0x100C] >> 4 & 7] * (not r[0x1040] & 0x1000)
        total += r[0x1030] * (not r[0x1040] & 0x2000) + outputs * SIZES[r[0x4010] >> 29]
    return total


def moved_on_rk3576(tasks):
    total = 0
    for r in tasks:
        outputs = (r[0x4020] + 1) * (r[0x4024] + 1) * (r[0x402C] + 1)
        total += (r[0x1028] >> 16) * 64 + r[0x101C] * (not r[0x1038] >> 31)
        total += outputs * SIZES[r[0x4010] >> 29]
    return total


def synthesize(tmp_path, *options):
    rkre("synth", *options, "--format", "regcmd", "-o", tmp_path / "words")
    words = np.fromfile(tmp_path / "words", np.uint64)
    return states(task.tolist() for task in np.split(words, np.flatnonzero(words >> 48 == 0x81)))


def layers(soc, tiled):
    """Of more than four channels, each with the vendor's tasks and the options that ask for it."""
    with lzma.open(SHARED / "layers" / f"{soc}.jsonl.xz", "rt") as lines:
        found = [layer for layer in map(json.loads, lines) if "kernel_shape" in layer]
    for layer in found[:: 1 if FULL or (soc, tiled) == ("rk3576", True) else 5]:
        if "Transpose" in layer["op"] or layer["inputs"][0][1] <= 4:
            continue
        tasks = states([int(word, 16) for word in task.split()] for task in layer["tasks"])
        if (len(tasks) > 1) != tiled:
            continue
        options = {
            "soc": [soc],
            "input": layer["inputs"][0][1:],
            "kernels": layer["output"][1:2],
            "kernel": layer["kernel_shape"],
            "stride": layer["strides"],
            "dilation": layer["dilations"],
            "pad": layer["pads"],
            "groups": [layer["group"]],
            "dtype": [layer["dtype"]],
            "out-dtype": ["fp32" if tasks[0][0x4010] >> 29 == 5 else layer["dtype"]],
        }
        yield tasks, ["--op=conv", *(f"--{k}={','.join(map(str, v))}" for k, v in options.items())]


@needs_shared
@pytest.mark.parametrize("soc", GEOMETRY)
def test_one_task_layers_have_the_vendors_geometry(tmp_path, soc):
    same = []
    for (theirs,), options in layers(soc, tiled=False):
        first, *more = synthesize(tmp_path, *options)
        differs = any((first[r] ^ theirs[r]) & mask for r, mask in GEOMETRY[soc].items())
        same.append(not more and not differs)
    print(f"{soc}: {sum(same)} of {len(same)} layers")
    assert len(same) > 20 and sum(same) >= 0.95 * len(same)


@needs_shared
@pytest.mark.parametrize("soc", GEOMETRY)
def test_tiled_layers_move_no_more_than_the_vendors(tmp_path, soc):
    count = moved_on_rk3576 if soc == "rk3576" else moved
    ratios = [count(synthesize(tmp_path, *o)) / count(t) for t, o in layers(soc, tiled=True)]
    print(f"{sum(r <= 1 for r in ratios)} of {len(ratios)}; {min(ratios):.3f} to {max(ratios):.3f}")
    assert len(ratios) > 10 and sum(ratio <= 1 for ratio in ratios) >= 0.9 * len(ratios)


def both_plans(tmp_path, *options):
    return [moved(synthesize(tmp_path, *options, "--plan", p)) for p in ("vendor", "least-traffic")]


@pytest.mark.parametrize("layout", ["normal", "native"])
def test_least_traffic_moves_under_a_third_at_a_long_k(tmp_path, layout):
    options = ["-m", 512, "-k", 4096, "-n", 4096, "--layout", layout]
    vendors, least = both_plans(tmp_path, *options)
    assert vendors > 2**30 and least < vendors / 3
    said = rkre_json("synth", *options, "--plan", "least-traffic", "--explain")[0]
    assert (said["vendor_bytes_moved"], said["bytes_moved"]) == (vendors, least)
    assert "traffic" in said["reasons"]


def drawn_shapes(count, largest):
    rng = np.random.default_rng(4)
    for _ in range(count):
        m, k, n = (int(size ** rng.uniform(0.5, 1)) for size in largest)
        kind = ["--dtype", rng.choice(["fp16", "int8"]), "--cores", rng.integers(1, 4)]
        yield ["-m", m, "-k", k, "-n", n, *kind, "--layout", rng.choice(["normal", "native"])]


def test_least_traffic_never_moves_more(tmp_path):
    pairs = [
        both_plans(tmp_path, *o) for o in drawn_shapes(500 if FULL else 16, (3000, 14000, 9000))
    ]
    assert all(least <= vendors for vendors, least in pairs)
    assert sum(least < vendors for vendors, least in pairs) >= len(pairs) // 10


def test_least_traffic_keeps_the_vendors_program_when_that_is_least():
    options = ["-m", 64, "-k", 256, "-n", 64, "--plan", "least-traffic", "--check"]
    assert rkre_json("synth", *options)[0]["oracle"] == "vendor"


def test_least_traffic_plans_are_right():
    fixed = [
        ["-m", 97, "-k", 4096, "-n", 80],
        ["-m", 70, "-k", 4099, "-n", 99, "--layout", "native", "--cores", 2],
        ["-m", 1500, "-k", 512, "-n", 400, "--cores", 2],
        ["-m", 230, "-k", 1024, "-n", 200, "--bias", "random", "--activation", "silu"],
        ["-m", 90, "-k", 4096, "-n", 64, "--soc", "rk3568"],
    ]
    results = []
    for options in [*fixed, *drawn_shapes(300 if FULL else 0, (900, 12000, 900))]:
        done = rkre("synth", *options, "--plan", "least-traffic", "--check", "--json")
        assert "lint:" not in done.stderr
        results.append(json.loads(done.stdout))
    assert all("traffic" in result["reasons"] for result in results[: len(fixed)])
