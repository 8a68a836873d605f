"""The software NPU hangs where a board does, is wrong where a board is, and never guesses."""

import numpy as np
import pytest
from npu_bare import UNWRITTEN, Npu, npu_fixture  # noqa: F401
from npu_tasks import (
    FEATURES,
    OPERAND,
    OUTPUT,
    WEIGHTS,
    Task,
    add_residual,
    compress,
    elementwise,
    gemm,
    link,
    output,
    pooling,
    result,
    run,
    run_words,
    write,
)


def product(npu, dtype="int8", m=8, k=64, n=64, out=None):
    """A task, and its right answer as [n, m]."""
    rng = np.random.default_rng(3)
    a, b = rng.integers(-3, 4, (m, k)), rng.integers(-3, 4, (n, k))
    return gemm(npu, a, b, dtype, out), b @ a.T


def is_right(npu, task, expected):
    """As [n, m]."""
    return output(npu, task)[:, :, 0] == expected


def addition(npu, width=5):
    return elementwise(npu, np.ones((8, 1, width)), "fp16", operand=np.ones((8, 1, width)))


def assert_ends(outcome, end, *words):
    assert outcome.end == end, outcome
    assert all(word in outcome.reason for word in words), outcome


@pytest.mark.parametrize(
    ("dtype", "changes", "cause"),
    [
        ("int8", {"FEATURE_BASE_ADDR": 0x7000}, "FEATURE_BASE_ADDR"),
        ("int8", {"DECOMPRESS_ADDR0": WEIGHTS + 16}, "DECOMPRESS_ADDR0"),
        ("int8", {"DPU__DST_SURF_STRIDE": 4096}, "DST_BASE_ADDR"),
        ("fp16", {"SIZE_E_1": 8}, "SIZE_E_1"),
        ("int8", {"MRDMA_DISABLE": 0}, "MRDMA_DISABLE"),
        ("tf32", {"DPU__PROC_PRECISION": 7}, "PROC_PRECISION"),
        ("int8", {"SLCG_OP_EN": 0x6800800}, "SLCG_OP_EN"),
    ],
)
def test_hangs(npu, dtype, changes, cause):
    task, _ = product(npu, dtype)
    outcome = run(npu, task.set(**changes))
    assert_ends(outcome, "hang", cause)
    assert (outcome.counter, outcome.status) == (0, 0)


@pytest.mark.parametrize(
    ("dtype", "changes", "cause"),
    [
        ("int8", {"DATA_BANK": 12}, "DATA_BANK"),
        ("int8", {"FC_DATA_BANK": 1}, "FC_DATA_BANK"),
        ("int8", {"SURF_STRIDE": 0}, ""),
        ("int8", {"GROUP_LINE_OFF": 1}, ""),
        ("int8", {"SIZE_E_0": 4}, "SIZE_E_0"),
        ("int8", {"NOTCH_ADDR_1": 1}, "NOTCH_ADDR_1"),
        ("int8", {"OUT_CVT_SCALE": 0x8000, "OUT_CVT_SHIFT": 15}, ""),
        ("int8", {"SLCG_OP_EN": 0x7800000}, "SLCG_OP_EN"),
        ("int8", {"DATA_REUSE": 1}, ""),
        ("int8", {"WEIGHT_REUSE": 1}, ""),
        ("int8", {"ORIG_CHANNEL": 1}, ""),
        ("int16", {"QD_EN": 0}, "QD_EN"),
        ("fp16", {"OUT_PRECISION": 2, "SIZE_E_0": 2, "SIZE_E_1": 2, "SIZE_E_2": 2}, "FP32TOFP16"),
    ],
)
def test_wrong_answers(npu, dtype, changes, cause):
    task, expected = product(npu, dtype)
    assert_ends(run(npu, task.set(**changes)), "done", cause)
    assert not is_right(npu, task, expected).all()


@pytest.mark.parametrize(
    "changes",
    [
        {"DECONV_X_STRIDE": 2},
        {"NN_MODE": 1},
        {"FC_SKIP_EN": 1},
        {"CNA__CONV_MODE": 1},
        {"CNA__ROUND_TYPE": 1, "CVT_BYPASS": 0},
        {"DECOMP_CONTROL": 2},
        {"WEIGHT_BANK": 3},
        {"DMA_HEIGHT": 4},
        {"WEIGHT_BYTES": 64},
        {"TP_EN": 1},
        {"DPU__MC_SURF_OUT": 1},
        {"OUTPUT_MODE": 1},
        {"OUT_PRECISION": 6},
        {"UNPOOLING_EN": 1},
    ],
    ids=str,
)
def test_unmodelled_modes_are_named(npu, changes):
    task, _ = product(npu)
    name = next(iter(changes))
    assert_ends(run(npu, task.set(**changes)), "unsupported", "." + name.split("__")[-1] + " = ")
    assert (npu.buffers[OUTPUT] == UNWRITTEN).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"DPU__FLYING_MODE": 1}, "FLYING_MODE"),
        ({"BS_BYPASS": 0, "BS_MUL_BYPASS": 0, "BS_MUL_SRC": 1}, "BRDMA_DATA_USE"),
        ({"BN_BYPASS": 0, "BN_MUL_BYPASS": 0, "BN_MUL_SRC": 1}, "NRDMA_DATA_USE"),
        ({"EW_BYPASS": 0, "EW_OP_BYPASS": 0, "EW_OP_SRC": 1}, "ERDMA_DISABLE"),
        ({"DATA_ENTRIES": 1}, "DATA_ENTRIES"),
    ],
)
def test_a_mistake_that_nobody_has_measured_is_not_called_a_hang(npu, changes, cause):
    assert_ends(run(npu, product(npu, "fp16")[0].set(**changes)), "unsupported", cause)


@pytest.mark.parametrize("registers", [{0x3030: 0xFFFFFFFF}, {0x1010: 0x3FF0}, {0x1078: 0}])
def test_some_fields_change_nothing(npu, registers):
    task, expected = product(npu)
    assert (result(npu, task.raw(registers))[:, :, 0] == expected).all()


def test_a_short_stream_of_compressed_weights_is_refused(npu):
    task = compress(npu, product(npu, n=32)[0]).set(DCOMP_AMOUNT15=1)
    assert_ends(run(npu, task), "unsupported", "DCOMP_AMOUNT15")


def test_top_padding_moves_rows(npu):
    task, expected = product(npu)
    assert (result(npu, task.set(CNA__PAD_TOP=2))[:, 2:, 0] == expected[:, :-2]).all()


def test_rows_past_the_data_banks_are_wrong(npu):
    task, expected = product(npu, m=144, k=224)
    assert_ends(run(npu, task.set(DATA_BANK=1, WEIGHT_BANK=11)), "done", "128 of 144 rows")
    assert is_right(npu, task, expected).all(axis=0).tolist() == [True] * 128 + [False] * 16


def test_too_many_kernels_are_wrong_with_no_error(npu):
    task, expected = product(npu, "fp16", m=1, k=32, n=16384)
    assert_ends(run(npu, task), "done", "overflows")
    assert not is_right(npu, task, expected)[8192:].any()


def test_too_many_rows_are_wrong_with_no_error(npu):
    task, expected = product(npu, m=3000, k=32, n=32)
    assert_ends(run(npu, task), "done")
    assert not is_right(npu, task, expected)[:, -1].all()


@pytest.mark.parametrize(("out", "end"), [("int32", "done"), ("int8", "hang")])
def test_a_partial_group_of_kernels(npu, out, end):
    task, expected = product(npu, k=32, out=out)
    for name in ("WEIGHT_KERNELS", "DATAOUT_CHANNEL", "CHANNEL_WDMA", "DPU__CHANNEL"):
        task.set(**{name: 48})
    task.set(DPU_RDMA__CHANNEL=48, WEIGHT_BYTES=48 * 32)
    assert_ends(run(npu, task), end, "DATAOUT_CHANNEL")
    assert not is_right(npu, task, expected)[32:48].all()


@pytest.mark.parametrize(
    ("field", "address"), [("DATA_REUSE", FEATURES), ("WEIGHT_REUSE", WEIGHTS)]
)
def test_reuse_takes_what_the_same_core_left(npu, field, address):
    task, expected = product(npu)
    result(npu, task, core=1)
    npu.buffers[address][:] = 1
    task.set(**{field: 1})
    assert not (result(npu, task, core=2)[:, :, 0] == expected).all()
    assert (result(npu, task, core=1)[:, :, 0] == expected).all()


def test_reused_weights_that_did_not_fit_give_only_the_last_columns(npu):
    task, expected = product(npu, k=512, n=128)
    result(npu, task.set(DATA_BANK=11, WEIGHT_BANK=1))
    assert_ends(run(npu, task.set(WEIGHT_REUSE=1)), "done", "WEIGHT_REUSE")
    assert is_right(npu, task, expected).all(axis=1).tolist() == [False] * 64 + [True] * 64


def test_a_chain_sees_its_own_writes(npu):
    first = addition(npu)
    second = Task(0x18).raw(first.registers).set(DPU_RDMA__SRC_BASE_ADDR=OUTPUT)
    outcome = run(npu, first, second, second)
    assert (outcome.end, outcome.counter) == ("done", 3)
    assert (output(npu, first) == 4).all()


def test_status_names_the_block_and_its_group(npu):
    task, _ = product(npu)
    assert [run(npu, task).status & 0xF00 for _ in range(3)] == [0x100, 0x200, 0x100]
    assert run(npu, pooling(npu, np.ones((16, 2, 2)), "int8", "max", 2, 2, 0)).status == 0x400


def test_a_delta_inherits_from_two_tasks_back(npu):
    full, expected = product(npu)
    delta = Task(full.enable).raw({0x4004: 0xE, 0x5004: 0xE}).set(DPU__DST_BASE_ADDR=OUTPUT)
    outcome = run(npu, full, delta)
    assert_ends(outcome, "hang", "two tasks back")
    assert outcome.counter == 1

    full, expected = product(npu)
    npu.map(OPERAND, 4096)
    full.set(DPU__DST_BASE_ADDR=OPERAND)
    other = Task(full.enable).raw(full.registers).set(OUT_CVT_SCALE=2)
    assert_ends(run(npu, full, other, delta), "done")
    assert is_right(npu, full, expected).all()


def test_the_later_write_wins(npu):
    task, expected = product(npu)
    task.extra = [write(0x1040, task.registers[0x1040])]
    assert (result(npu, task.set(DATA_BANK=12))[:, :, 0] == expected).all()


def test_the_kick_moves_data_addresses(npu):
    task, expected = product(npu)
    task.set(FEATURE_BASE_ADDR=0, DECOMPRESS_ADDR0=WEIGHTS - FEATURES)
    task.set(DPU__DST_BASE_ADDR=OUTPUT - FEATURES)
    assert (result(npu, task, base=FEATURES)[:, :, 0] == expected).all()


def test_broken_streams_hang(npu):
    task, _ = product(npu)
    (words,) = link(npu, [task])
    assert_ends(run_words(npu, [words], len(words) - 4), "hang", "trailer")
    assert_ends(run_words(npu, [[word & 2**48 - 1 for word in words]]), "hang", "start word")
    assert_ends(run_words(npu, [[write(0x1004, 0xE), *words]], core=1), "hang", "CNA_S_POINTER")
    assert_ends(npu.kick(0x5000, 100), "hang", "0x00005000")
    task.enable = 0x0C
    assert_ends(run(npu, task), "hang", "enable")
    assert (npu.buffers[OUTPUT] == UNWRITTEN).all()

    unlinked = run_words(npu, [words, words])
    assert_ends(unlinked, "hang", "link")
    assert unlinked.counter == 1
    assert_ends(run_words(npu, [words], len(words) + 6), "done")


def test_dpu_only_hazards(npu):
    assert_ends(run(npu, addition(npu).set(DPU_RDMA__COMB_USE=1)), "hang", "COMB_USE")
    assert_ends(run(npu, addition(npu).set(EW_OP_TYPE=1)), "hang", "EW_OP_CVT_BYPASS")
    task = addition(npu).set(EW_OP_CVT_BYPASS=1)
    assert_ends(run(npu, task), "done", "EW_OP_CVT_BYPASS")
    assert not (output(npu, task) == 2).all()
    task = addition(npu, 8191)
    assert_ends(run(npu, task), "done", "WIDTH")
    assert (output(npu, task)[:, :, :4096] == 2).all()
    assert not (output(npu, task) == 2).all()


def test_a_chained_dpu_task_without_its_pointers_repeats_the_first(npu):
    first = addition(npu)
    second = Task(0x18).raw(first.registers).set(EW_ALU_ALGO=4)
    del second.registers[0x4004]
    assert_ends(run(npu, first, second), "done", "DPU_S_POINTER")
    assert (output(npu, first) == 2).all()


def test_a_residual_cannot_be_the_output(npu):
    task, expected = product(npu, "fp16", out="fp16")
    add_residual(npu, task, np.zeros((64, 8, 1)), "fp16")
    assert (result(npu, task)[:, :, 0] == expected).all()
    assert_ends(run(npu, task.set(DPU__DST_BASE_ADDR=OPERAND)), "done", "SRC_BASE_ADDR")
    assert (npu.buffers[OPERAND][:1024] != npu.buffers[OUTPUT][:1024]).any()


def test_work_per_job_is_limited():
    with Npu(max_work=1 << 20) as npu:
        assert_ends(run(npu, product(npu)[0]), "done")
        assert_ends(run(npu, product(npu, m=64, k=256)[0]), "unsupported", "limit of 1048576")


@pytest.mark.parametrize(("soc", "words"), [("rk3576", "for another SoC"), ("rk3568", "RK3566/8")])
def test_other_socs_refuse_an_rk3588_program(soc, words):
    with Npu(soc) as npu:
        assert_ends(run(npu, product(npu, "fp16", 1, 32, 16)[0]), "unsupported", words)
