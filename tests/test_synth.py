"""`rkre synth` on the software NPU: products, outputs, the dictionary's part, and refusals."""

import json
import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import RKRE, ROOT, read_lines, rkre, rkre_error, rkre_json

FULL = bool(os.environ.get("RKRE_FULL"))
SEED = int(os.environ.get("RKRE_SEED", "1"))
PRIMES = [2, 3, 5, 7, 13, 31, 37, 61, 127, 251, 509, 1021, 2053, 4099, 8209, 10243, 16411, 32771]
KINDS = [
    "--dtype fp16",
    "--dtype int8",
    "--dtype int4",
    "--dtype bf16",
    "--dtype tf32",
    "--dtype int16",
    "--dtype fp16 --out-dtype fp16",
    "--dtype int8 --out-dtype int8 --scale 23 --shift 16 --zero-point -5",
    "--dtype fp16 --soc rk3568",
    "--dtype int8 --soc rk3568",
    "--dtype fp16 --soc rk3576",
    "--dtype int8 --soc rk3576",
    "--dtype fp16 --out-dtype fp16 --soc rk3576",
    "--dtype int8 --out-dtype int8 --scale 23 --shift 16 --zero-point -5 --soc rk3576",
]
SMALL = ["-m", 4, "-k", 32, "-n", 16]


def result_of(options, *more, status=0):
    return rkre_json("synth", *options.split(), *more, status=status)[0]


def assert_checks(options):
    done = rkre("synth", *options.split(), "--check", "--json")
    check = json.loads(done.stdout)["check"]
    assert check["passed"] and check["oracle"] == "model" and check["elements"] > 0
    assert all("[long-chain]" in line for line in done.stderr.splitlines()), options


def draw_options(source, kind):
    def size():
        return source.choice([source.choice(PRIMES), int(2 ** source.uniform(0, 14.5))])

    while True:
        m, k, n = size(), size(), size()
        if m * (k + 64) * (n + 64) < 1e8:
            cores = 1 if "rk3568" in kind else source.choice([1, 1, 2, 3])
            cores = min(cores, 2) if "rk3576" in kind else cores
            layout = source.choice(["normal", "native"])
            layout = "native" if "rk3576" in kind else layout
            seed = source.randrange(1000)
            return f"{kind} --layout {layout} --cores {cores} --seed {seed} -m {m} -k {k} -n {n}"


@pytest.mark.parametrize("kind", KINDS)
def test_seeded_shapes_check(kind):
    source = random.Random(f"{SEED} {kind}")
    with ThreadPoolExecutor(2) as pool:
        shapes = [draw_options(source, kind) for _ in range(1000 if FULL else 30)]
        list(pool.map(assert_checks, shapes))


@pytest.mark.parametrize(
    "options",
    [
        "-m 1 -k 1 -n 1",
        "-m 1 -k 288 -n 32000",
        "-m 256 -k 11008 -n 4096",
        "--dtype int8 -m 512 -k 14336 -n 128",
        "-m 512 -k 14336 -n 128",
        "--dtype int8 -m 3000 -k 32 -n 32",
        "-m 3000 -k 32 -n 32",
        "-m 37 -k 11008 -n 100",
        "--dtype int4 --layout native -m 512 -k 768 -n 64",
        "--dtype int8 --layout native -m 8193 -k 32 -n 32",
        "--layout native -m 2051 -k 1024 -n 32",
        "--dtype int4 -m 5000 -k 32 -n 64",
    ],
)
def test_named_shapes_check(options):
    assert_checks(options)


@pytest.mark.parametrize("layout", ["normal", "native"])
@pytest.mark.parametrize(
    ("dtype", "stored", "limit", "error"),
    [
        ("fp16", np.float16, 0, 1e-5),
        ("bf16", np.float32, 0, 1e-2),
        ("tf32", np.float64, 0, 1e-3),
        ("int8", np.int8, 128, 0),
        ("int4", np.int64, 8, 0),
        ("int16", np.int16, 900, 0),
    ],
)
def test_npy_operands_give_numpys_product(tmp_path, layout, dtype, stored, limit, error):
    source = np.random.default_rng(3)
    a, b = (
        (source.integers(-limit, limit, shape) if limit else source.normal(size=shape)).astype(
            stored
        )
        for shape in [(11, 10301), (10301, 70)]
    )
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", np.asfortranarray(b))
    files = ["-a", tmp_path / "a.npy", "-b", tmp_path / "b.npy", "-c", tmp_path / "c.npy"]
    result = result_of(f"--dtype {dtype} --layout {layout} --cores 2 --check", *files)
    assert (result["m"], result["k"], result["n"]) == (11, 10301, 70)
    expected = a.astype(float) @ b.astype(float)
    assert np.abs(np.load(tmp_path / "c.npy") - expected).max() <= error * np.abs(expected).max()


def test_requantized_output_is_numpys(tmp_path):
    source = np.random.default_rng(4)
    a, b = source.integers(-20, 20, (9, 50)), source.integers(-20, 20, (50, 77))
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b)
    files = ["-a", tmp_path / "a.npy", "-b", tmp_path / "b.npy", "-c", tmp_path / "c.npy"]
    result_of("--dtype int8 --out-dtype int8 --scale 3 --shift 5 --zero-point 9 --check", *files)
    expected = np.clip(np.rint(a @ b * 3 / 32) + 9, -128, 127).astype(np.int8)
    assert np.array_equal(np.load(tmp_path / "c.npy"), expected)


@pytest.mark.parametrize(
    ("options", "oracle", "reasons"),
    [
        ("-m 4 -k 32 -n 16", "vendor", []),
        ("-m 4 -k 33 -n 16", "model", ["padded"]),
        ("-m 4 -k 12288 -n 16", "model", ["sliced"]),
        ("-m 4 -k 32 -n 16 --dtype bf16", "model", ["type"]),
        ("-m 4 -k 32 -n 64 --cores 3", "model", ["cores"]),
        ("-m 4 -k 32 -n 16 --soc rk3576", "model", ["chip"]),
        ("-m 3000 -k 32 -n 16", "model", ["vendor-overflows"]),
        ("-m 64 -k 8192 -n 64 --dtype int4 --layout native", "model", ["vendor-crashes"]),
    ],
)
def test_each_result_names_its_oracle(tmp_path, options, oracle, reasons):
    result = result_of(options, "--check")
    assert (result["oracle"], result["reasons"]) == (oracle, reasons)
    unchecked = result_of(options, "-o", tmp_path / "out")
    assert unchecked["oracle"] == ("none" if reasons else "vendor")


def test_warns_where_int4_sums_can_saturate(tmp_path):
    options = ["synth", "--dtype", "int4", "-m", 2, "-n", 64, "--check"]
    assert rkre(*options, "-k", 480).stderr == ""
    assert "can saturate int16" in rkre(*options, "-k", 512).stderr
    np.save(tmp_path / "a.npy", np.full((2, 1024), -8))
    np.save(tmp_path / "b.npy", np.full((1024, 64), -8))
    done = rkre(*options, "-a", tmp_path / "a.npy", "-b", tmp_path / "b.npy")
    assert "128 of the sums saturate int16" in done.stderr


@pytest.mark.parametrize("cores", [2, 3])
def test_cores_share_the_tasks(tmp_path, cores):
    result_of(f"-m 64 -k 256 -n 960 --cores {cores}", "-o", tmp_path / "out")
    tasks = rkre_json("dump", tmp_path / "out")
    assert [task["core"] for task in tasks] == list(range(cores))


@pytest.mark.parametrize(
    "options",
    [
        "-m 70 -k 4096 -n 48",
        "-m 70 -k 4096 -n 48 --seed 2",
        "-m 7 -k 11000 -n 50 --seed 2 --layout native --cores 2",
        "-m 7 -k 100 -n 50 --seed 2 --dtype int8 --out-dtype int8 --shift 10 --zero-point 3",
        "-m 70 -k 2048 -n 48 --check --soc rk3568",
    ],
)
def test_a_capture_lints_clean_and_replays(tmp_path, options):
    result_of(options, "-o", tmp_path / "out.jsonl")
    assert any(line.get("event") == "outputs" for line in read_lines(tmp_path / "out.jsonl"))
    assert " 0 errors, 0 warnings" in rkre("lint", tmp_path / "out.jsonl").stdout
    rkre("replay", tmp_path / "out.jsonl")


@pytest.mark.parametrize("driver", ["rknpu", "rocket"])
def test_check_runs_through_a_device_node(driver):
    node = {"rknpu": "/dev/dri/card1", "rocket": "/dev/accel/accel0"}[driver]
    shape = ["-m", 70, "-k", 4096, "-n", 48, "--cores", 2]
    command = [RKRE, "synth", *shape, "--check", "--device", node]
    done = rkre("run", "--driver", driver, "--", *command)
    assert "check: passed" in done.stdout and "(oracle: model)" in done.stdout


def test_raw_words_and_the_c_array_are_the_captures(tmp_path):
    shape = ["-m", 40, "-k", 4096, "-n", 64]
    for name in ["capture", "regcmd", "c"]:
        rkre("synth", *shape, "--format", name, "-o", tmp_path / name)
    tasks = [line["words"].split() for line in read_lines(tmp_path / "capture") if "words" in line]
    raw = np.fromfile(tmp_path / "regcmd", "<u8").reshape(3, 112)
    assert [[f"{word:016x}" for word in task[:108]] for task in raw] == tasks
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "c"\n'
        "int main(void) { fwrite(gemm_regcmd, sizeof gemm_regcmd, 1, stdout);\n"
        "return (uint32_t)(gemm_regcmd[0][GEMM_C_WORD] >> 16) != GEMM_C_ADDRESS; }\n"
    )
    subprocess.run(["cc", "-Wall", "-Werror", "main.c", "-o", "main"], cwd=tmp_path, check=True)
    done = subprocess.run([tmp_path / "main"], capture_output=True, check=True)
    assert done.stdout == raw.tobytes()


def test_explain_gives_the_plan_and_each_formula():
    options = ["-m", 40, "-k", 4096, "-n", 64, "--explain", "--task", 2]
    text = rkre("synth", *options).stdout
    assert "task 0 to 1: 16 x 64 of C each" in text
    assert "CNA_DATA_SIZE0.DATAIN_HEIGHT = 8  (" in text
    lines = rkre_json("synth", *options)
    assert [line["m0"] for line in lines if line["kind"] == "tile"] == [0, 16, 32]
    fields = {line["field"]: line for line in lines if line["kind"] == "field"}
    address = fields["CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR"]
    assert (address["buffer"], address["value"]) == ("a", 32 * 4096 * 2)
    assert "m0" in address["formula"]


def edited_dictionary(tmp_path, field, formula):
    folder = tmp_path / "dict"
    folder.mkdir()
    shutil.copy(ROOT / "dict/rk3588/registers.json", folder)
    data = json.loads((ROOT / "dict/rk3588/gemm.json").read_text())
    next(entry for entry in data["fields"] if entry["field"] == field)["formula"] = formula
    (folder / "gemm.json").write_text(json.dumps(data))
    return folder


def test_an_edited_formula_changes_the_words(tmp_path):
    folder = edited_dictionary(tmp_path, "CNA_CONV_CON2.FEATURE_GRAINS", "3 * m + k")
    built_in = rkre("synth", *SMALL, "-o", "-").stdout
    edited = rkre("synth", *SMALL, "--dict", folder, "-o", "-")
    assert edited.stdout == built_in.replace("0201000000501010", "0201000002c01010") != built_in
    assert "oracle: vendor" not in edited.stderr
    rkre("synth", *SMALL, "--dict", folder, "--dtype", "bf16", "--check")


@pytest.mark.parametrize(
    ("field", "formula", "message"),
    [
        ("CNA_DMA_CON1.LINE_STRIDE", "2", "elements differ from the CPU's; C[1, 0] is"),
        ("CNA_CBUF_CON0.DATA_BANK", "0", "so it was not run"),
    ],
)
def test_a_wrong_formula_fails_the_check(tmp_path, field, formula, message):
    folder = edited_dictionary(tmp_path, field, formula)
    done = rkre("synth", *SMALL, "--dict", folder, "--check", status=1)
    assert "check: FAILED" in done.stdout and message in done.stdout


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("m +", "FEATURE_GRAINS: formula: column 4: expected a number"),
        ("lines", "uses lines, which is no variable and no field"),
        ("CNA_CONV_CON2.FEATURE_GRAINS + 1", "depends on itself"),
        ("k / (m - 4)", "overflows or divides by zero"),
        ("m * 1000", "gives 4000, which its 10 bits cannot hold"),
    ],
)
def test_a_bad_formula_gets_one_line(tmp_path, formula, message):
    folder = edited_dictionary(tmp_path, "CNA_CONV_CON2.FEATURE_GRAINS", formula)
    assert message in rkre_error("synth", *SMALL, "--dict", folder, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_field_with_no_learned_or_written_formula_is_named(tmp_path):
    folder = edited_dictionary(tmp_path, "CNA_WEIGHT_SIZE0.WEIGHT_BYTES", None)
    error = rkre_error("synth", *SMALL, "--dict", folder, "-o", tmp_path / "out")
    assert "no formula for CNA_WEIGHT_SIZE0.WEIGHT_BYTES" in error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-m 4 -k 32", "needs -n"),
        ("-m 0 -k 32 -n 16", "1 to 16777216"),
        ("-m 40000 -k 64 -n 40000", "split M or N"),
        ("-m 300000 -k 32 -n 64 --dtype int4", "more than 262144 tasks"),
        ("-m 4 -k 32 -n 16 --dtype fp32", "use tf32"),
        ("-m 4 -k 32 -n 16 --dtype bf16 --out-dtype fp16", "bf16 operands give fp32, not fp16"),
        ("-m 4 -k 32 -n 16 --dtype int4 --soc rk3568", "only fp16 to fp32 and int8 to int32"),
        ("-m 4 -k 32 -n 16 --cores 2 --soc rk3568", "has 1 core"),
        ("-m 4 -k 32 -n 16 --soc rv1106", "no GEMM plan is known"),
        ("-m 4 -k 32 -n 16 --dtype int4 --soc rk3576", "only fp16 and int8"),
        ("-m 4 -k 32 -n 16 --shift 3", "need --out-dtype int8"),
        ("-m 4 -k 32 -n 16 --device auto", "need --check"),
    ],
)
def test_refusals_give_the_reason(tmp_path, options, message):
    assert message in rkre_error("synth", *options.split(), "-o", tmp_path / "out")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros(5), "expected a matrix (M x K)"),
        (np.zeros((4, 31)), "its K is 31, but the product's is 32"),
        (np.full((4, 32), 8), "element [0, 0] is 8, which int4 cannot hold"),
        (np.full((4, 32), 0.5), "is 0.5, which int4 cannot hold"),
    ],
)
def test_a_wrong_operand_is_named(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    line = rkre_error("synth", *SMALL, "--dtype", "int4", "-a", tmp_path / "a.npy", "--check")
    assert "a.npy" in line and message in line
