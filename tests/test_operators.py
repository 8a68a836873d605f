"""rkre synth --op and fused outputs, against NumPy."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from operator_cases import FUNCTIONS, KINDS, convolve, draw_case
from support import ROOT, read_lines, rkre, rkre_error, rkre_json, rkre_lint

SEEDS = range(1000 if os.environ.get("RKRE_FULL") else 14)
CONV = ["--op", "conv", "--input", "16x9x9", "--kernels", 16, "--kernel", "3x3"]


def run(tmp_path, *options, **arrays):
    """What synth says, and C."""
    for name, array in arrays.items():
        np.save(tmp_path / f"{name}.npy", array)
        options += (f"-{name}" if len(name) == 1 else f"--{name}", tmp_path / f"{name}.npy")
    done = rkre("synth", *options, "--check", "-c", tmp_path / "c.npy")
    return done, np.load(tmp_path / "c.npy")


@pytest.mark.parametrize("dtype", ["fp16", "int8"])
@pytest.mark.parametrize("kind", KINDS)
def test_seeded_cases_match_numpy_and_lint_is_silent(tmp_path, kind, dtype):
    for seed in SEEDS:
        case = draw_case(kind, dtype, seed)
        done, got = run(tmp_path, *case.arguments(tmp_path))
        assert "lint:" not in done.stderr, (seed, done.stdout, done.stderr)
        case.judge(got, f"seed {seed}: {done.stdout}")


@pytest.mark.parametrize("dtype", ["fp16", "int8"])
@pytest.mark.parametrize(("soc", "cores"), [("rk3568", 1), ("rk3576", 2)])
def test_seeded_convolutions_on_the_other_chips(tmp_path, soc, cores, dtype):
    for seed in SEEDS:
        case = draw_case("conv", dtype, seed)
        case.options |= {"soc": soc, "cores": min(case.options["cores"], cores)}
        done, got = run(tmp_path, *case.arguments(tmp_path))
        assert "lint:" not in done.stderr, (seed, done.stdout, done.stderr)
        case.judge(got, f"seed {seed}: {done.stdout}")


@pytest.mark.parametrize(
    ("dtype", "a_shape", "b_shape", "window", "words"),
    [
        ("int8", (64, 150, 90), (5, 64, 5, 3), {"stride": (2, 1)}, "DATA_REUSE = 1"),
        ("fp16", (70, 9, 1201), (3, 70, 3, 3), {"pad": (1, 1, 1, 1)}, "2 strips"),
        ("int8", (3, 2, 300), (9, 3, 2, 67), {"stride": (1, 2)}, "3 slices"),
        ("fp16", (9, 30, 40), (7, 9, 3, 9), {"dilation": (5, 2)}, "a column for each tap"),
        ("int8", (700, 3, 4), (271, 700, 3, 1), {}, "WEIGHT_KERNELS = 143"),
    ],
)
def test_what_an_rk3576_task_cannot_do(tmp_path, dtype, a_shape, b_shape, window, words):
    rng = np.random.default_rng(3)
    a, b = rng.integers(-3, 4, a_shape), rng.integers(-3, 4, b_shape)
    options = ["--op", "conv", "--soc", "rk3576", "--dtype", dtype, "--cores", 2, "--explain"]
    options += [f"--{name}={','.join(map(str, sizes))}" for name, sizes in window.items()]
    done, got = run(tmp_path, *options, "--task", 1, a=a, b=b)
    assert np.array_equal(got, convolve(a, b, **window))
    assert words in done.stdout and not done.stderr


def test_an_rk3576_program_stays_on_the_core_whose_banks_it_names(tmp_path):
    rkre("synth", *CONV, "--soc", "rk3576", "--check", "-o", tmp_path / "conv.jsonl")
    (submit,) = (e for e in read_lines(tmp_path / "conv.jsonl") if e.get("event") == "submit")
    assert submit["core_mask"] == 1
    rkre("replay", tmp_path / "conv.jsonl")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_activation_follows_its_function_over_all_its_inputs(tmp_path, name):
    low, high = {"rsqrt": (0.01, 50), "exp": (-9, 6)}.get(name, (-20, 20))
    a = np.linspace(low, high, 4001).astype(np.float16).reshape(1, 1, -1)
    done, got = run(tmp_path, "--op", name, a=a)
    expected = FUNCTIONS[name](a.astype(float))
    assert abs(got - expected).max() < 0.004 * np.ptp(expected)
    assert not done.stderr


def test_inputs_outside_a_range_are_clamped_with_a_warning(tmp_path):
    a = np.array([[[-1, 0.25, 4, 100]]])
    done, got = run(tmp_path, "--op", "rsqrt", "--range", "0.25,4", a=a)
    assert np.allclose(got, [2, 2, 0.5, 0.5], atol=0.01)
    assert "2 inputs of rsqrt lie outside its range" in done.stderr


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "reasons"),
    [
        ((2048, 3, 4), (5, 2048, 3, 3), ["sliced", "operator", "stages-on-cpu"]),
        ((2, 1, 900), (3, 2, 1, 400), ["sliced", "operator", "stages-on-cpu"]),
        ((1024, 3, 4), (5, 1024, 3, 3), ["operator"]),
    ],
)
def test_kernels_too_large_for_a_task_are_sliced(tmp_path, a_shape, b_shape, reasons):
    rng = np.random.default_rng(1)
    a, b = rng.integers(-3, 4, a_shape), rng.integers(-3, 4, b_shape)
    bias = rng.integers(-99, 99, b_shape[0])
    done, got = run(tmp_path, "--op", "conv", "--activation", "relu", "--json", a=a, b=b, bias=bias)
    assert np.array_equal(got, np.maximum(convolve(a, b) + bias[:, None, None], 0))
    assert all(f'"{reason}"' in done.stdout for reason in reasons)
    assert ("sliced" in done.stdout) == ("sliced" in reasons)


@pytest.mark.parametrize(("rows", "cores"), [(2, 1), (3, 1), (3, 3)])
def test_a_short_column_padded_to_four_pixels_draws_no_warning(rows, cores):
    options = ["--op", "conv", "--input", f"47x{rows}x1", "--kernels", 8, "--kernel", 1]
    assert not rkre("synth", *options, "--cores", cores, "--check").stderr


def test_a_padded_single_pixel_is_fetched_plainly_on_the_rk3568():
    options = ["--op", "conv", "--input", "7x1x1", "--kernels", 7, "--kernel", "1x2"]
    assert not rkre("synth", *options, "--pad", "0,1", "--soc", "rk3568", "--check").stderr


def test_operands_may_come_as_a_framework_saves_them(tmp_path):
    rng = np.random.default_rng(2)
    a, b = rng.integers(-4, 4, (1, 6, 5, 7)), rng.integers(-4, 4, (4, 3, 2, 3))
    bias = rng.integers(-9, 9, (1, 4, 1, 1))
    done, got = run(
        tmp_path, "--op", "CONV", "--stride", "1X2", a=np.asfortranarray(a), b=b, bias=bias
    )
    assert "2 groups" in done.stdout
    assert np.array_equal(got, convolve(a[0], b, (1, 2)) + bias[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--op", "softmax"], "unknown operator 'softmax'"),
        (["--op", "conv", "--kernels", 4, "--kernel", 3], "synth needs --input"),
        (CONV[:6], "synth needs --kernel,"),
        ([*CONV, "-m", 4], "-m is not for --op conv"),
        ([*CONV, "--input", "16x9"], "--input: expected 3 numbers"),
        ([*CONV, "--pad", "1,1,1"], "--pad: expected 4 numbers"),
        ([*CONV, "--stride", "0x1"], "--stride: expected 2 numbers from 1"),
        ([*CONV, "--stride", "2x"], "--stride: expected 2 numbers"),
        ([*CONV, "--groups", 3], "3 groups must divide"),
        ([*CONV, "--dilation", 5], "the window spans 11 rows, and the padded input has 9"),
        ([*CONV, "--dtype", "int4"], "takes fp16 or int8, not int4"),
        ([*CONV, "--out-dtype", "int8"], "fp16 operands give fp32 or fp16"),
        ([*CONV, "--pad-value", 1], "a pad value is for int8"),
        ([*CONV, "--input", "9999x9999x9999"], "A has 999700029999 elements"),
        ([*CONV, "--dtype", "int8", "--activation", "silu"], "silu needs an int8 result"),
        ([*CONV, "--activation", "mish"], "unknown activation 'mish'; there are relu,"),
        ([*CONV, "--range", "0,1"], "needs an activation"),
        ([*CONV, "--activation", "tanh", "--range", "1,0"], "two rising numbers"),
        ([*CONV, "--activation", "rsqrt", "--range", "0,1"], "rsqrt has no finite value"),
        ([*CONV, "--activation", "rsqrt", "--range", "1e-9,1e4"], "give it a narrower range"),
        (["--op", "activation", "--input", "4x4x4"], "needs a function or a table"),
        (["--op", "add", "--input", "4x4x4", "--bias", "random"], "takes no bias"),
        (["--op", "maxpool", "--input", "4x40x40", "--kernel", 17], "windows of up to 16x16"),
        (
            ["--op", "maxpool", "--input", "4x9x9", "--kernel", 2, "--pad", 2],
            "less than the window",
        ),
        (
            ["--op", "avgpool", "--input", "4x9x9", "--kernel", 2, "--activation", "relu"],
            "no stage",
        ),
        (["-m", 4, "-k", 32, "-n", 32, "--dtype", "bf16", "--bias", "random"], "not bf16"),
        (["--soc", "rk3568", "--op", "add", "--input", "4x4x4"], "known for the RK3566/8"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(tmp_path, options, message):
    assert message in rkre_error("synth", *options, "--check", "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("option", "array", "message"),
    [
        ("-b", np.zeros((16, 5, 3, 3)), "its C/G is 5, but the convolution's is 16"),
        ("--bias", np.zeros(15), "its N is 15, but the convolution's is 16"),
        ("--bias", np.full(16, 0.5), "element [0] is 0.5, which int32 cannot hold"),
        ("--residual", np.zeros((16, 9, 9)), "its output height is 9, but the convolution's is 7"),
        ("--scales", np.ones(3), "it has 3 scales, but C has 16 channels"),
        ("--scales", np.array([1] * 15 + [1e-4]), "channel 15, 0.0001, is too small"),
        ("--table", np.ones(9), "needs two or more values, and the range"),
    ],
)
def test_a_file_that_does_not_fit_is_named(tmp_path, option, array, message):
    np.save(tmp_path / "x.npy", array)
    int8 = ["--dtype", "int8", "--out-dtype", "int8"]
    assert message in rkre_error("synth", *CONV, *int8, option, tmp_path / "x.npy", "--check")


def test_a_wrong_formula_fails_the_check(dictionary):
    path = dictionary / "conv-written.json"
    path.write_text(path.read_text().replace('"formula": "max(-top, 0)"', '"formula": "0"'))
    done = rkre("synth", *CONV, "--pad", 1, "--dict", dictionary, "--check", status=1)
    assert "differ from the CPU's" in done.stdout


def test_wrong_tables_fail_the_check(dictionary):
    path = dictionary / "dpu-written.json"
    path.write_text(
        path.read_text().replace('"formula": "second_step"', '"formula": "6 * looks_up"')
    )
    options = ["--op", "sigmoid", "--input", "8x8x8", "--dict", dictionary, "--check"]
    assert "differ from the CPU's" in rkre("synth", *options, status=1).stdout


def test_explain_gives_both_sets_of_formulas():
    options = [*CONV, "--bias", "random", "--activation", "silu", "--explain", "--task", 1]
    lines = rkre_json("synth", *options)
    fields = {line["field"]: line for line in lines if line["kind"] == "field"}
    assert [t.get("purpose") for t in lines if t["kind"] == "tile"] == [
        "loads the tables",
        None,
        "scales",
    ]
    assert fields["CNA_CBUF_CON1.DATA_ENTRIES"]["value"] == 5
    assert fields["DPU_DST_BASE_ADDR.DST_BASE_ADDR"]["buffer"] == "scratch"
    assert fields["DPU_RDMA_RDMA_BS_BASE_ADDR.BS_BASE_ADDR"]["buffer"] == "bias"
    head, stages = (line for line in lines if line["kind"] == "variables")
    assert (head["out_w"], stages["looks_up"]) == (7, 1)


def test_a_checked_capture_replays_and_loads_tables_without_pingpong(tmp_path):
    path = tmp_path / "fused.jsonl"
    stages = ["--residual", "random", "--activation", "gelu", "--cores", 3]
    assert rkre_json("synth", *CONV, *stages, "--check", "-o", path)[0]["oracle"] == "model"
    (submit,) = (event for event in read_lines(path) if event.get("event") == "submit")
    assert not submit["flags"] & 4 and rkre_lint(path) == []
    rkre("replay", path)


def test_the_c_header_lists_every_word_that_points(tmp_path):
    options = [*CONV, "--bias", "random", "--residual", "random", "--activation", "tanh"]
    rkre("synth", *options, "--format", "c", "-o", tmp_path / "conv.h")
    rkre("synth", *options, "--format", "regcmd", "-o", tmp_path / "conv.bin")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "conv.h"\n'
        "int main(void) { fwrite(conv_regcmd, sizeof conv_regcmd, 1, stdout);\n"
        "    fwrite(conv_pointers, sizeof conv_pointers, 1, stdout);\n"
        "    return conv_tasks[CONV_TASKS - 1].enable_mask != 0x18 || CONV_PINGPONG; }"
    )
    subprocess.run(["cc", "-Wall", "-Werror", "main.c"], cwd=tmp_path, check=True)
    out = subprocess.run([tmp_path / "a.out"], capture_output=True, check=True).stdout
    words = np.fromfile(tmp_path / "conv.bin", np.uint64)
    assert out.startswith(words.tobytes())
    pointers = dict(np.frombuffer(out[words.nbytes :], np.uint32).reshape(-1, 2).tolist())
    values, offsets = (words >> 16) % 2**32, words % 2**16
    addresses = np.isin(offsets, [0x10, 0x1070, 0x1110, 0x4020, 0x5018, 0x5020, 0x5038])
    assert set(pointers) == set(np.flatnonzero(addresses & (values > 0)))
    assert all(0 <= int(values[word]) - base < 2**14 for word, base in pointers.items())


@pytest.fixture
def dictionary(tmp_path):
    return shutil.copytree(ROOT / "dict" / "rk3588", tmp_path / "dict")
