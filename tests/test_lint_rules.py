"""Each rule, on a job that breaks it and on the nearest job that keeps it."""

import pytest
import rk3568_tasks
from lint_jobs import (
    RECORDS,
    SPACING,
    convolution,
    elementwise,
    gemm,
    lut_load,
    pooling,
    residual,
)
from npu_tasks import BIAS, FEATURES, OUTPUT, REGCMD, WEIGHTS, word, write
from support import rkre_json, rkre_lint

ROCKET = {"driver": "rocket"}
ONE, NONE = [0, 1], [0, 0]


def long_chain(count):
    return elementwise().again(count - 1)


def with_bias(job, use):
    job.map(BIAS, 4096)
    return job.raw({0x4040: 0x20150}).set(BRDMA_DATA_USE=use, BS_BASE_ADDR=BIAS)


def with_bn(job, config):
    job.map(BIAS, 4096)
    return job.raw({0x4060: config}).set(NRDMA_DATA_USE=1, BN_BASE_ADDR=BIAS)


def cached(*order, read=True):
    """The CPU writes the features, and syncs them, in that order."""
    job = gemm().change(header={"unknown": []}, flags={FEATURES: 0x403, OUTPUT: 0x403})
    job.header["data"] = {"file": "job.jsonl.data", "id": "0" * 16}
    features, output = job.buffer_id(FEATURES), job.buffer_id(OUTPUT)
    events = {
        "write": {"event": "data", "buffer": features, "by": "cpu", "extents": [[0, 128, 24]]},
        "sync": {"event": "sync", "buffer": features, "direction": 1, "size": 128},
    }
    sync = {"event": "sync", "buffer": output, "size": 4096}
    job.before = [sync | {"direction": 1}, *(events[name] for name in order)]
    job.after = [sync | {"direction": 2}] if read else []
    return job


def pooled_in_a_dirty_page(side):
    """The recorder saw the page change, and cannot tell which of its bytes did."""
    job = pooling(method="max", window=side, side=side).set(PPU_RDMA__SRC_BASE_ADDR=FEATURES + 64)
    job.change(header={"unknown": []}, flags={FEATURES: 0x403})
    job.header["data"] = {"file": "job.jsonl.data", "id": "0" * 16}
    where = {"buffer": job.buffer_id(FEATURES)}
    job.before = [
        {"event": "sync", "direction": 1, "size": 4096} | where,
        {"event": "data", "by": "cpu", "extents": [[0, 4096, 24]]} | where,
    ]
    return job


def retarget(target, offset=0x4014, value=0):
    job = gemm()
    job.task.extra.append(word(target, offset, value))
    return job


def without(job, *offsets):
    for offset in offsets:
        del job.task.registers[offset]
    return job


def for_rk3568(job):
    return job.change(header={"soc": "rk3568"})


def rows(banks):
    return gemm(144, 224, 32).set(DATA_BANK=banks, WEIGHT_BANK=12 - banks)


def e(bad, good):
    return "error", bad, good


def w(bad, good):
    return "warning", bad, good


# A rule's name, perhaps with the name of a variant after a colon.
UNPINNED = {"core_mask": 0, "slots": [[0, 1]] * 3 + [[0, 0]] * 2}
CASES = {
    "submit-arguments": e(lambda: gemm().change(submit={"flags": 4}), gemm),
    "submit-arguments:mask": e(lambda: gemm().change(submit={"core_mask": 5}), gemm),
    "submit-arguments:count": e(lambda: gemm().change(submit={"task_number": 0}), gemm),
    "subcore-slots": e(
        lambda: gemm().change(submit={"core_mask": 2}),
        lambda: gemm().change(submit={"core_mask": 2, "slots": [NONE, ONE, NONE, NONE, NONE]}),
    ),
    "subcore-slots:three": e(
        lambda: gemm().change(submit={"core_mask": 7, "slots": [ONE, ONE, ONE, NONE, NONE]}),
        lambda: gemm().change(submit={"core_mask": 7, "slots": [NONE, NONE, ONE, ONE, ONE]}),
    ),
    "subcore-slots:any": w(
        lambda: gemm().change(submit={"core_mask": 0}),
        lambda: gemm().change(submit={"core_mask": 0, "slots": [ONE, ONE, ONE, NONE, NONE]}),
    ),
    "task-buffer": e(lambda: gemm().change(flags={RECORDS: 0x403}), gemm),
    "task-buffer:range": e(lambda: gemm().change(submit={"slots": [[0, 103]] + [NONE] * 4}), gemm),
    "long-chain": w(lambda: long_chain(4096), lambda: long_chain(4095)),
    "interrupt-mask": e(lambda: pooling().change(records={0: {"int_mask": 0x300}}), pooling),
    "rocket-pooling": w(lambda: pooling().change(header=ROCKET), pooling),
    "wrong-soc": e(lambda: for_rk3568(gemm(1, 32, 16, "fp16")), lambda: gemm(1, 32, 16, "fp16")),
    "missing-trailer": e(lambda: gemm().change(trailers={(0, i): 0 for i in range(4)}), gemm),
    "missing-trailer:marker": w(lambda: gemm().change(trailers={(0, 2): 0}), gemm),
    "missing-link": e(
        lambda: gemm().again(2).change(trailers={(0, 0): 0, (1, 0): 0}),
        lambda: gemm().again(2).change(header=ROCKET),
    ),
    "missing-link:elsewhere": e(
        lambda: gemm().again(2).change(trailers={(0, 0): write(0x10, REGCMD + 2 * SPACING)}),
        lambda: gemm().again(2).change(trailers={(2, 0): write(0x10, REGCMD)}),
    ),
    "link-amount": e(
        lambda: gemm().again().change(trailers={(0, 1): write(0x14, 7)}), lambda: gemm().again()
    ),
    "live-link": w(
        lambda: gemm().change(header=ROCKET, trailers={(0, 0): write(0x10, REGCMD)}),
        lambda: gemm().again().change(header=ROCKET),
    ),
    "target-mismatch": e(
        lambda: retarget(0, 0x4020, OUTPUT), lambda: retarget(0x1001, 0x4020, OUTPUT)
    ),
    "target-mismatch:stray": w(lambda: retarget(1), lambda: retarget(0x1001)),
    "enable-mismatch": e(lambda: gemm().enable(0x18), lambda: gemm().enable(0x0D)),
    "enable-mismatch:pipeline": e(lambda: gemm().enable(0x09), gemm),
    "core-pointer": e(
        lambda: gemm().raw({0x1004: 0x1000000E}), lambda: gemm().raw({0x1004: 0x0000000E})
    ),
    "core-pointer:unpinned": e(
        lambda: gemm().raw({0x1004: 0x1000000E}).change(submit=UNPINNED),
        lambda: gemm().raw({0x1004: 0x0000000E}).change(submit=UNPINNED),
    ),
    "overwritten-register": w(
        lambda: gemm().set(DATA_BANK=2, WEIGHT_BANK=10).also((0x1040, 0xB1)),
        lambda: gemm().also((0x1040, 0xB1)),
    ),
    "unknown-bits": w(lambda: gemm().raw({0x1068: 1 << 31}), gemm),
    "stale-geometry": e(lambda: gemm().delta(), lambda: gemm().again().delta().delta()),
    "leftover-register": w(lambda: without(gemm(), 0x1068), gemm),
    "dpu-pointer": e(
        lambda: without(elementwise().again(2), 0x5004), lambda: elementwise().again(2)
    ),
    "lut-pingpong:in a convolution": w(
        lambda: gemm().also((0x4100, 0x20000), (0x4104, 1), (0x4104, 2)).again(),
        lambda: gemm().also((0x4100, 0x20000), (0x4104, 1), (0x4104, 2)),
    ),
    "lut-pingpong": w(
        lambda: lut_load().again(), lambda: lut_load().again().change(submit={"flags": 1})
    ),
    "stale-reuse": e(
        lambda: gemm(4, 4096, 128).again().set(WEIGHT_REUSE=1),
        lambda: gemm(4, 4096, 64).again().set(WEIGHT_REUSE=1),
    ),
    "stale-reuse:other": e(
        lambda: gemm().again().set(DATA_REUSE=1, FEATURE_BASE_ADDR=FEATURES + 128),
        lambda: gemm().again().set(DATA_REUSE=1),
    ),
    "field-overflow": e(lambda: gemm(1, 32, 16384, "fp16"), lambda: gemm(1, 32, 8192, "fp16")),
    "field-overflow:rows": e(lambda: gemm(2048), lambda: gemm(2047)),
    "field-overflow:grains": w(
        lambda: gemm().raw({0x1010: 1024 << 4}), lambda: gemm().raw({0x1010: 1023 << 4})
    ),
    "zero-size": w(lambda: gemm().set(CONV_X_STRIDE=0), gemm),
    "size-mismatch": w(lambda: gemm().set(HEIGHT_WDMA=3), gemm),
    "precision-code": e(
        lambda: gemm(dtype="tf32").set(DPU__PROC_PRECISION=7), lambda: gemm(dtype="tf32")
    ),
    "mode-mismatch": w(lambda: gemm().set(CORE__PROC_PRECISION=2), gemm),
    "missing-converter": e(lambda: gemm(out="int8").set(QD_EN=0), lambda: gemm().set(QD_EN=0)),
    "cbuf-overflow": e(lambda: rows(1), lambda: rows(2)),
    "cbuf-split": e(lambda: gemm().raw({0x1040: 0xBC}), lambda: gemm().raw({0x1040: 0x1B})),
    "cbuf-split:sum": w(lambda: gemm().raw({0x1040: 0x11}), gemm),
    "weight-banks": w(
        lambda: gemm(k=2048).raw({0x1040: 0x1B}), lambda: gemm(k=2048).raw({0x1040: 0x2A})
    ),
    "fc-data-bank": e(lambda: gemm().set(FC_DATA_BANK=1), gemm),
    "data-entries": w(lambda: gemm(k=96).set(DATA_ENTRIES=1), lambda: gemm(k=96)),
    "partial-group": e(
        lambda: gemm(out="int8").set(
            DPU__CHANNEL=16, CHANNEL_WDMA=16, DATAOUT_CHANNEL=16, WEIGHT_KERNELS=16
        ),
        lambda: gemm(out="int8"),
    ),
    "surface-stride": w(lambda: gemm(m=1).set(SURF_STRIDE=0), lambda: gemm(m=1)),
    "int4-saturation": w(lambda: gemm(4, 512, 64, "int4"), lambda: gemm(4, 480, 64, "int4")),
    "pad-value": e(
        lambda: convolution(out="int8", depthwise=True, pad=(1, 1)).raw({0x1184: 0x80}),
        lambda: convolution(out="int8", depthwise=True, pad=(1, 1)).raw({0x1184: 0x80808080}),
    ),
    "mac-gating": e(lambda: gemm().raw({0x300C: 0}), lambda: gemm().raw({0x300C: 0x07800800})),
    "size-e": e(lambda: gemm(dtype="fp16").set(SIZE_E_1=8), lambda: gemm(dtype="fp16")),
    "size-e:widening": e(
        lambda: elementwise(out="fp32").set(SIZE_E_1=3), lambda: elementwise(out="fp32")
    ),
    "notch-halves": e(lambda: gemm().set(NOTCH_ADDR_1=1), gemm),
    "dpu-width": w(
        lambda: elementwise(shape=(8, 1, 8191)), lambda: elementwise(shape=(8, 1, 4096))
    ),
    "original-channels": w(lambda: elementwise().set(ORIG_CHANNEL=1), elementwise),
    "reader-unfed": e(lambda: gemm().set(MRDMA_DISABLE=0), residual),
    "reader-unfed:never set up": e(lambda: without(gemm(), 0x5044), gemm),
    "reader-unfed:idle": w(lambda: elementwise().raw({0x4070: 0x383, 0x5038: 0}), elementwise),
    "reader-unfed:alone": w(lambda: elementwise().set(DPU__FLYING_MODE=0), elementwise),
    "operand-unfed": w(lambda: with_bias(gemm(), 0), lambda: with_bias(gemm(), 1)),
    "operand-unfed:block": e(lambda: residual().enable(0x0D), residual),
    "combine-alone": e(lambda: elementwise().set(DPU_RDMA__COMB_USE=5), elementwise),
    "ew-converter": e(
        lambda: elementwise().raw({0x4070: 0x108002C4}),
        lambda: elementwise().raw({0x4070: 0x108003C4}),
    ),
    "ew-converter:add": e(lambda: elementwise().set(EW_OP_CVT_BYPASS=1), elementwise),
    "ew-in-place": e(
        lambda: residual().set(DPU_RDMA__SRC_BASE_ADDR=OUTPUT, EW_BASE_ADDR=OUTPUT + 63 * 16),
        residual,
    ),
    "bn-from-memory": w(lambda: with_bn(gemm(), 0x20150), lambda: with_bn(gemm(), 0x20050)),
    "output-scale": e(
        lambda: gemm(out="int8").set(OUT_CVT_SCALE=0x8000),
        lambda: gemm(out="int8").set(OUT_CVT_SCALE=0x7FFF),
    ),
    "negative-shift": e(
        lambda: gemm().raw({0x4040: 0x42}).set(BS_MUL_SHIFT_VALUE=4),
        lambda: gemm().raw({0x4040: 0x42}).set(BS_MUL_SHIFT_VALUE=4, BS_MUL_SHIFT_VALUE_NEG=4),
    ),
    "lut-table": w(lambda: lut_load([5] * 100 + list(range(6, 419))), lut_load),
    "pooling-setup": e(lambda: pooling().raw({0x7030: 0}), lambda: pooling(window=1)),
    "misaligned-address": w(
        lambda: gemm().set(DECOMPRESS_ADDR0=WEIGHTS + 8),
        lambda: gemm().set(DECOMPRESS_ADDR0=WEIGHTS + 16),
    ),
    "unmapped-address": e(lambda: gemm().set(FEATURE_BASE_ADDR=FEATURES + 4096), gemm),
    "unmapped-address:freed": e(
        lambda: gemm().change(before=[{"event": "free", "id": gemm().buffer_id(WEIGHTS)}]),
        lambda: gemm().change(after=[{"event": "free", "id": gemm().buffer_id(WEIGHTS)}]),
    ),
    "buffer-overrun": e(
        lambda: gemm().set(DPU__DST_BASE_ADDR=OUTPUT + 4096 - 496),
        lambda: gemm().set(DPU__DST_BASE_ADDR=OUTPUT + 4096 - 512),
    ),
    "buffer-overrun:backwards": e(lambda: gemm().set(SURF_STRIDE=-5), gemm),
    "buffer-overrun:pooling": e(
        lambda: pooling().set(SRC_SURF_STRIDE=193), lambda: pooling().set(SRC_SURF_STRIDE=192)
    ),
    "buffer-overrun:operand": e(
        lambda: elementwise().set(EW_SURF_NOTCH=227), lambda: elementwise().set(EW_SURF_NOTCH=226)
    ),
    "program-overwritten:later task": e(
        lambda: gemm().set(DPU__DST_BASE_ADDR=REGCMD + SPACING + 256).again(),
        lambda: gemm().again(),
    ),
    "program-overwritten": w(
        lambda: gemm().set(DPU__DST_BASE_ADDR=REGCMD + 256),
        lambda: gemm().set(DPU__DST_BASE_ADDR=REGCMD + 2048),
    ),
    "output-overlap": w(lambda: gemm().set(DPU__DST_SURF_STRIDE=1), gemm),
    "missing-sync": e(lambda: cached("sync", "write"), lambda: cached("write", "sync")),
    "missing-sync:pool": e(lambda: pooled_in_a_dirty_page(2), lambda: pooled_in_a_dirty_page(1)),
    "missing-sync:never": w(cached, lambda: cached("sync")),
    "missing-read-sync": w(lambda: cached("sync", read=False), lambda: cached("sync")),
}


def findings(job, tmp_path):
    (tmp_path / "job.jsonl.data").write_bytes(b"RKREDATA" + b"0" * 16 + bytes(range(128)) * 32)
    return rkre_lint(job.save(tmp_path / "job.jsonl"))


@pytest.mark.parametrize("case", CASES)
def test_a_job_that_breaks_the_rule(case, tmp_path):
    severity, bad, _ = CASES[case]
    found = findings(bad(), tmp_path)
    ours = [f for f in found if f["rule"] == case.split(":")[0]]
    assert ours and ours[0]["severity"] == severity, found
    assert all(ours[0][key] for key in ("message", "effect", "fix", "source"))
    assert any(f["severity"] == "error" for f in found) == (severity == "error"), found


@pytest.mark.parametrize("case", CASES)
def test_a_job_that_keeps_it_has_no_finding_at_all(case, tmp_path):
    assert findings(CASES[case][2](), tmp_path) == []


# Rules of other chips, whose cases stand with those chips' tests.
ELSEWHERE = {"unjudged-soc", "size-e-last", "pool-buffer", *rk3568_tasks.HAZARDS}
ELSEWHERE |= {"weight-room", "weight-span", "data-enable", "float-setup", "wide-output"}
ELSEWHERE |= {"task-weights", "shared-banks", "pool-overlap"}


def test_every_rule_has_a_case():
    rules = rkre_json("lint", "--rules")
    assert {rule["rule"] for rule in rules} == {case.split(":")[0] for case in CASES} | ELSEWHERE


def test_no_error_rests_on_a_document_alone():
    for rule in rkre_json("lint", "--rules"):
        if rule["severity"] == "error":
            assert set(rule["source"].split(", ")) - {"RK3588 TRM", "Mesa", "librknnrt"}, rule
            assert rule["outcome"] != "unknown", rule


def test_rules_name_registers_that_exist():
    rules = rkre_json("lint", "--rules")
    socs = {soc for rule in rules for soc in rule["socs"]}
    known = {soc: {register["name"] for register in rkre_json("reg", "--soc", soc)} for soc in socs}
    for rule in rules:
        assert any(set(rule["registers"]) <= known[soc] for soc in rule["socs"]), rule
