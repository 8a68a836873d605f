"""lint on programs that others wrote, on the reported failures, and against the software NPU."""

import csv
import json
import os
from collections import defaultdict

import lint_jobs
import pytest
from lint_jobs import edit_capture, gemm
from npu_tasks import FEATURES, OUTPUT, REGCMD
from support import (
    PUBLIC,
    RKRE,
    RUNTIME,
    corpus,
    corpus_capture,
    needs_runtime,
    needs_shared,
    rkre,
    rkre_error,
    rkre_json,
    rkre_lint,
    write_lines,
)

FULL = bool(os.environ.get("RKRE_FULL"))


def errors(*args):
    return [f for f in rkre_lint(*args) if f["severity"] == "error"]


def synth(path, *options, shape=(4, 32, 32), dtype="int8", layout="normal"):
    m, k, n = shape
    rkre(
        "synth",
        "--dtype",
        dtype,
        "--layout",
        layout,
        "-m",
        m,
        "-k",
        k,
        "-n",
        n,
        "-o",
        path,
        *options,
    )
    return path


def overruns(entry):
    """From the request alone: native surfaces have M rounded up to 4 rows, and buffers M."""
    m, k, n = (entry[key] for key in "mkn")
    if entry["layout"] != "native" or m == 1:
        return False
    atom = 16 if entry["soc"] == "rk3588" else 8
    in_bits, out_bytes = {"int4": (4, 2), "int8": (8, 4), "fp16": (16, 4)}[entry["dtype"]]
    size = {buffer["role"]: buffer["size"] for buffer in entry["buffers"]}
    pitch = -(-m // 4) * 4
    read = ((k * in_bits // 8 // atom - 1) * pitch + m) * atom
    written = ((n * out_bytes // 16 - 1) * pitch + m) * 16
    return read > size["a"] or written > size["c"]


@needs_shared
@pytest.mark.parametrize(("soc", "count"), [("rk3588", 308), ("rk3568", 49)])
def test_the_corpus_has_errors_exactly_where_the_vendor_overruns(soc, count, tmp_path):
    entries = corpus(soc)
    paths = [write_lines(tmp_path / f"{i}.jsonl", corpus_capture(e)) for i, e in enumerate(entries)]
    found = errors(*paths)
    expected = {str(path) for path, entry in zip(paths, entries, strict=True) if overruns(entry)}
    assert {f["file"] for f in found} == expected
    assert len(expected) == count
    assert {f["rule"] for f in found} == {"buffer-overrun"}


@needs_runtime
@pytest.mark.parametrize("m", [2047, 2048, 3000])
def test_the_vendors_overflowing_height(m, tmp_path):
    out = tmp_path / "vendor.jsonl"
    shape = ["--dtype", "int8", "--layout", "normal", "-m", m, "-k", 32, "-n", 32]
    rkre("probe", "--runtime", RUNTIME, *shape, "-o", out)
    found = {(f["rule"], f["field"]) for f in errors(out)}
    assert found == ({("field-overflow", "CNA_DATA_SIZE0.DATAIN_HEIGHT")} if m > 2047 else set())


@needs_shared
def test_no_error_in_working_dumps_and_models():
    with open(PUBLIC / "MANIFEST.tsv") as manifest:
        names = [row["file"] for row in csv.DictReader(manifest, delimiter="\t")]
    folders = [
        "wtwver+npu/gem_add",
        "wtwver+npu/gem_alu",
        "gahingwoo+linux-rk3576-npu/rknpu_replay",
    ]
    read = 0
    for name in names + folders:
        read += rkre("lint", PUBLIC / name, status=(0, 2)).returncode == 0
    assert read > 120


@pytest.mark.parametrize(
    ("made", "runs"), [("rk3588", "rk3568"), ("rk3568", "rk3588"), ("rk3588", "rk3576")]
)
def test_a_program_for_another_soc(made, runs, tmp_path):
    path = synth(tmp_path / "job.jsonl", "--soc", made, shape=(1, 32, 16), dtype="fp16")
    assert rkre_json("lint", path) == []
    (finding,) = rkre_json("lint", path, "--soc", runs, status=1)
    titles = {"rk3588": "RK3588", "rk3568": "RK3566/8", "rk3576": "RK3576"}
    assert finding["message"].startswith(
        f"this program is for the {titles[made]}, not the {titles[runs]}: "
    )
    assert "0x" in finding["message"]


def test_only_the_body_was_replayed(tmp_path):
    def cut(_, words):
        words[-4:] = [0] * 4

    (finding,) = errors(edit_capture(synth(tmp_path / "a.jsonl"), tmp_path / "b.jsonl", cut))
    assert "trailer is missing" in finding["message"] and "never starts" in finding["effect"]


def test_unlinked_tasks_hang_on_rknpu_alone(tmp_path):
    path = gemm().again(2).change(trailers={(0, 0): 0, (1, 0): 0}).save(tmp_path / "job.jsonl")
    assert [(f["rule"], f["task"]) for f in errors(path)] == [
        ("missing-link", 0),
        ("missing-link", 1),
    ]
    assert rkre_json("lint", path, "--driver", "rocket") == []


def test_a_rebase_that_cleared_the_targets(tmp_path):
    def clear(_, words):
        words[:-4] = [word & (1 << 48) - 1 for word in words[:-4]]

    (finding,) = errors(edit_capture(synth(tmp_path / "a.jsonl"), tmp_path / "b.jsonl", clear))
    assert finding["rule"] == "target-mismatch" and "target 0x0000" in finding["message"]


def test_a_shared_regcmd_that_was_rebased_twice(tmp_path):
    job = gemm().set(FEATURE_BASE_ADDR=FEATURES + 0x40000000).again()
    job.change(header={"driver": "rocket"}, records={1: {"address": hex(REGCMD)}})
    finding = errors(job.save(tmp_path / "job.jsonl"))[0]
    assert finding["field"] == "CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR"
    assert "outside every buffer" in finding["message"] and "rebased twice" in finding["message"]


def test_the_later_of_two_writes_is_judged(tmp_path):
    job = gemm(144, 224, 32).also((0x1040, 0xB1))
    found = {
        f["rule"]: f["message"] for f in rkre_json("lint", job.save(tmp_path / "j.jsonl"), status=1)
    }
    assert (
        "0x000000a2 and then 0x000000b1; the later write is in effect"
        in found["overwritten-register"]
    )
    assert "144 rows of 224 bytes, rounded up to 256" in found["cbuf-overflow"]
    assert "from row 128 on" in found["cbuf-overflow"]


def test_too_many_channels(tmp_path):
    found = errors(gemm(1, 32, 16384, "fp16").save(tmp_path / "job.jsonl"))
    assert "DPU_DATA_CUBE_CHANNEL.CHANNEL" in {f["field"] for f in found}
    assert all("16384" in f["message"] and "no error" in f["effect"] for f in found)


def test_a_full_task_and_then_a_delta(tmp_path):
    (finding,) = errors(gemm().delta().save(tmp_path / "job.jsonl"))
    assert finding["task"] == 1 and "two tasks back" in finding["message"]


def test_a_job_that_relies_on_the_one_before(tmp_path):
    first, second = gemm().again().lines(), gemm().delta()
    del second.tasks[0]
    rest = [line | {"id": 1} if "slots" in line else line for line in second.lines()[-3:]]
    (finding,) = errors(write_lines(tmp_path / "job.jsonl", first[:-1] + rest))
    assert finding["submit"] == 1 and "an earlier job" in finding["message"]


@pytest.mark.parametrize(
    ("part", "make"),
    [
        ("buffers", lambda: gemm().set(FEATURE_BASE_ADDR=64)),
        ("addresses", lambda: gemm().set(DPU__DST_BASE_ADDR=0)),
        ("trailers", lambda: gemm().change(trailers={(0, 3): 0})),
        ("records", lambda: gemm().change(records={0: {"int_mask": 0}})),
        ("submits", lambda: gemm().again().change(trailers={(0, 0): 0}, submit={"flags": 0})),
        ("history", lambda: gemm().delta()),
        ("driver", lambda: gemm().again().change(trailers={(0, 0): 0})),
    ],
)
def test_nothing_is_concluded_from_what_is_unknown(part, make, tmp_path):
    assert errors(make().save(tmp_path / "known.jsonl"))
    unknown = make().change(header={"unknown": ["syncs", part]})
    assert errors(unknown.save(tmp_path / "unknown.jsonl")) == []


def test_repeats_are_folded_in_text_alone(tmp_path):
    path = gemm().set(DPU__DST_BASE_ADDR=OUTPUT + 4000).again(999).save(tmp_path / "job.jsonl")
    text = rkre("lint", path, status=1).stdout
    assert text.count("[buffer-overrun]") == 2 and text.count("fix:") == 1
    assert "999 more errors on DPU_DST_BASE_ADDR.DST_BASE_ADDR, up to submit 0 task 999" in text
    assert "1000 errors, 0 warnings in 1000 tasks" in text
    assert rkre("lint", "--all", path, status=1).stdout.count("[buffer-overrun]") == 1000
    assert len(errors(path)) == 1000


def test_ignore_and_strict(tmp_path):
    path = gemm().set(FC_DATA_BANK=1, HEIGHT_WDMA=3).save(tmp_path / "job.jsonl")
    rkre("lint", path, "--ignore", "fc-data-bank")
    rkre("lint", path, "--ignore", "fc-data-bank", "--strict", status=1)
    assert "no rule is named" in rkre_error("lint", path, "--ignore", "nonsense")
    assert "needs a FILE" in rkre_error("lint")


def test_a_role_cannot_reach_the_terminal(tmp_path):
    lines = gemm().set(DPU__DST_BASE_ADDR=OUTPUT + 4000).lines()
    path = write_lines(
        tmp_path / "job.jsonl", [x | {"role": "\x1b[2J"} if "size" in x else x for x in lines]
    )
    done = rkre("lint", path, status=1)
    assert "[2J" in done.stdout and "\x1b" not in done.stdout + done.stderr


def mutation_subjects(folder):
    shapes = [
        ("int8", "normal", (4, 32, 32)),
        ("fp16", "normal", (48, 256, 64)),
        ("int8", "native", (64, 512, 128)),
        ("int4", "native", (16, 128, 64)),
    ]
    for dtype, layout, shape in shapes:
        yield synth(
            folder / f"{dtype}-{layout}.jsonl", "--seed", 1, shape=shape, dtype=dtype, layout=layout
        )
    jobs = {
        "convolution": lint_jobs.convolution(out="int8", stride=(2, 1), pad=(1, 1)),
        "depthwise": lint_jobs.convolution("fp16", "fp16", depthwise=True),
        "residual": lint_jobs.residual(),
        "elementwise": lint_jobs.elementwise(),
        "pooling": lint_jobs.pooling(),
        "biased": lint_jobs.gemm(dtype="fp16"),
    }
    for name, job in jobs.items():
        yield job.save(folder / f"{name}.jsonl")


def test_lint_flags_the_mutations_that_hang_the_model_or_write_outside(tmp_path):
    """lint and the model share the dictionary, and no equation."""
    trials = []
    for seed, path in enumerate(mutation_subjects(tmp_path)):
        trials += rkre_json(
            "fuzz", path, "--lint", "--random", 2000 if FULL else 200, "--seed", seed
        )
    harmful = [t for t in trials if t["effect"] in ("hang", "wrote outside its buffer")]
    harmless = [t for t in trials if t["effect"] == "no effect"]
    missed = defaultdict(list)
    for trial in harmful:
        if not trial["lint"]:
            missed[trial["changes"][0].get("field")].append(trial["detail"])
    flagged = len(harmful) - sum(map(len, missed.values()))
    alarms = [t for t in harmless if t["lint"]]
    print(f"{len(trials)} mutations: {flagged} of {len(harmful)} harmful ones flagged;")
    print(f"{len(alarms)} of {len(harmless)} with no effect flagged", json.dumps(missed, indent=1))
    assert len(trials) >= 2000 and len(harmful) >= 50
    assert flagged >= 0.95 * len(harmful)
    assert len(alarms) <= 0.1 * len(harmless)


def test_a_tile_that_starts_in_the_next_buffer(tmp_path):
    """Its own extent is within that buffer, so only the tile before it tells."""

    def tiles(neighbour):
        job = gemm(32, 32, 32)
        job.sizes[OUTPUT + 4096] = 4096
        job.set(FEATURE_BASE_ADDR=neighbour).again().set(DPU__DST_BASE_ADDR=OUTPUT + 4096)
        return rkre_lint(job.save(tmp_path / "job.jsonl"))

    for features, severity in ((OUTPUT + 4096, "error"), (FEATURES, "warning")):
        (finding,) = tiles(features)
        assert (finding["rule"], finding["severity"]) == ("buffer-overrun", severity)


def test_run_lints_each_submit_as_it_comes(tmp_path):
    job = synth(tmp_path / "job.jsonl", "--seed", 1)
    replay = ["run", "--lint", "--", RKRE, "replay", job, "--device", "/dev/dri/card1", "--force"]
    assert "[" not in rkre(*replay).stderr
    done = rkre(*replay, "--set", "CNA_CBUF_CON0.FC_DATA_BANK=1", status=None)
    assert "[fc-data-bank]" in done.stderr
