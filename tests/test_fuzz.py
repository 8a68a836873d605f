"""fuzz on the model, directly and through the device node that `rkre run` provides."""

import json
import random
import shutil
import signal
import subprocess
import time

import lint_jobs
import pytest
from support import RKRE, ROOT, read_lines, rkre, rkre_error, rkre_json

NODE = "/dev/dri/card1"
PAD = ["--field", "CNA_PAD_CON0.PAD_TOP"]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "job.jsonl"
    rkre(
        "synth",
        "--dtype",
        "int8",
        "-m",
        4,
        "-k",
        32,
        "-n",
        32,
        "--layout",
        "normal",
        "--seed",
        1,
        "-o",
        path,
    )
    return path


def by_change(trials):
    return {
        (c.get("field", c["register"] + "&" + c["mask"]), c["to"]): t
        for t in trials
        for c in t["changes"]
    }


def on_board(*args, run=(), status=0):
    done = rkre("run", *run, "--", RKRE, "fuzz", "--json", *args, status=status)
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_with_names_hidden_it_finds_the_top_padding_and_the_idle_register(job):
    trials = rkre_json("fuzz", job, "--blind")
    assert not any("field" in change for trial in trials for change in trial["changes"])
    found = by_change(trials)
    for bit in (0, 1):
        trial = found[f"0x1068&0x{1 << bit:08x}", 1]
        assert trial["effect"] == "rows moved" and trial["detail"].startswith(f"down by {1 << bit}")
    idle = [t["effect"] for t in trials if t["changes"][0]["register"] == "0x3030"]
    assert idle == ["no effect"] * 32
    text = rkre("fuzz", job, "--blind", "-f", "0x1068", "-f", "0x3030").stdout
    assert "0x1068[1:0]: rows moved" in text and "0x3030[31:0]: no effect" in text


def test_each_class_of_effect(job):
    found = by_change(rkre_json("fuzz", job))
    expected = {
        ("CNA_CONV_CON2.FEATURE_GRAINS", 4): "no effect",
        ("DPU_OUT_CVT_OFFSET.OUT_CVT_OFFSET", 1): "values changed",
        ("CNA_PAD_CON0.PAD_TOP", 1): "rows moved",
        ("DPU_FEATURE_MODE_CFG.FLYING_MODE", 1): "hang",
        ("DPU_DST_SURF_STRIDE.DST_SURF_STRIDE", 0xFFFFFFF): "wrote outside its buffer",
    }
    assert {change: found[change]["effect"] for change in expected} == expected
    moved = [
        t["detail"]
        for (name, _), t in found.items()
        if "DECOMPRESS_ADDR0" in name and t["effect"] == "columns moved"
    ]
    # A kernel is 32 bytes.
    assert moved[0].startswith("left by 2")


def test_addresses_stay_inside_their_buffers(job):
    buffers = [line for line in read_lines(job) if line.get("event") == "buffer"]
    spans = [range(int(b["address"], 16), int(b["address"], 16) + b["size"]) for b in buffers]
    moved = 0
    for options in ([], ["--random", 3000], ["--blind"]):
        for trial in rkre_json("fuzz", job, *options):
            (change,) = trial["changes"]
            if change["register"] in ("0x1070", "0x1110", "0x4020"):
                assert any(change["from"] in span and change["to"] in span for span in spans)
                assert trial["effect"] not in ("hang", "wrote outside its buffer")
                moved += 1
    assert moved > 10


def test_uniform_inputs_are_replaced(tmp_path):
    job = lint_jobs.gemm()
    zeros = [
        {"event": "data", "buffer": job.buffer_id(a), "by": "cpu", "extents": [[0, s, -1]]}
        for a, s in job.sizes.items()
    ]
    text = rkre("fuzz", job.change(before=zeros).save(tmp_path / "job.jsonl"), *PAD).stdout
    assert "rows moved" in text and "with random inputs" in text


def test_a_later_task(tmp_path):
    path = tmp_path / "job.jsonl"
    rkre(
        "synth",
        "--dtype",
        "fp16",
        "-m",
        200,
        "-k",
        2048,
        "-n",
        32,
        "--layout",
        "normal",
        "--seed",
        1,
        "-o",
        path,
    )
    text = rkre("fuzz", path, "--task", 1, *PAD).stdout
    assert "task 1 of submit 0" in text and "rows moved" in text
    assert "no such task" in rkre_error("fuzz", path, "--task", 99)


def test_pairs_and_unknown_bits(job):
    pairs = rkre_json("fuzz", job, "--pairs", "-f", "DPU_DATA_CUBE_NOTCH_ADDR")
    assert len(pairs) > 9 and all(len(trial["changes"]) == 2 for trial in pairs)
    unknown = rkre_json("fuzz", job, "--unknown", "-f", "CNA_PAD_CON0")
    assert [int(t["changes"][0]["mask"], 16) for t in unknown] == [1 << bit for bit in range(8, 32)]


def test_shards_share_out_the_trials(job):
    options = [job, "--random", 100]
    shards = [rkre_json("fuzz", *options, "--shard", f"{i}/3") for i in (1, 2, 3)]
    assert sorted(sum(shards, []), key=lambda trial: trial["trial"]) == rkre_json("fuzz", *options)
    assert [len(shard) for shard in shards] == [34, 33, 33]


def interrupt(command, journal, how, draw):
    """Stops a campaign some random number of trials after its start."""
    goal = (journal.stat().st_size if journal.exists() else 0) + draw.randrange(2000, 40000)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size > goal):
            time.sleep(0.0005)
        process.send_signal(how)
    return process.returncode


def whole_lines(journal):
    return [json.loads(line) for line in journal.read_text().split("\n")[:-1]]


def test_killed_at_random_it_repeats_none_skips_none_and_blames_the_one_in_flight(job, tmp_path):
    journal, draw, in_flight = tmp_path / "journal", random.Random(7), []
    options = [job, "--blind", "--journal", journal]
    for _ in range(8):
        interrupt([RKRE, "fuzz", *options], journal, signal.SIGKILL, draw)
        last = whole_lines(journal)[-1]
        in_flight += [last["start"]] if "start" in last else []
    final, undisturbed = rkre_json("fuzz", *options), rkre_json("fuzz", job, "--blind")

    every = list(range(len(undisturbed)))
    assert [line["start"] for line in whole_lines(journal) if "start" in line] == every
    assert [line["trial"] for line in whole_lines(journal) if "trial" in line] == every
    assert in_flight and [t["trial"] for t in final if t["effect"] == "crash"] == in_flight
    # What a write far outside its buffer meets depends on where the buffers happen to lie.
    for pair in zip(final, undisturbed, strict=True):
        chance = {"crash", "hang", "wrote outside its buffer"} & {trial["effect"] for trial in pair}
        assert chance or pair[0] == pair[1]


def test_a_polite_stop_blames_nothing(job, tmp_path):
    options = [job, "--random", 4000, "--journal", tmp_path / "journal"]
    command = [RKRE, "fuzz", *map(str, options)]
    assert interrupt(command, tmp_path / "journal", signal.SIGINT, random.Random(1)) == 0
    assert "trial" in whole_lines(tmp_path / "journal")[-1]


def test_the_budget_ends_a_campaign(job):
    assert 0 < len(rkre_json("fuzz", job, "--random", 1000000, "--budget", 1)) < 1000000


def test_the_deny_list_grows_from_a_value_to_the_field(job, tmp_path):
    journal, deny = tmp_path / "journal", tmp_path / "deny"
    options = [job, *PAD, "--journal", journal, "--deny", deny]
    rkre("fuzz", *options)
    for lines_kept in (2, 4):
        lines = journal.read_text().splitlines(keepends=True)
        journal.write_text("".join(lines[:lines_kept]) + '{"trial":\0\0\0')
        effects = [trial["effect"] for trial in rkre_json("fuzz", *options)]
    assert effects == ["crash", "crash", "denied", "denied", "denied"]
    entries = [line.split(" #")[0] for line in deny.read_text().splitlines() if line]
    assert entries == ["# rkre deny-list 1", "0x1068[3:0] = 0x1", "0x1068[3:0]"]
    assert {t["effect"] for t in rkre_json("fuzz", job, *PAD, "--deny", deny)} == {"denied"}


def test_a_deny_list_by_name(job, tmp_path):
    deny = tmp_path / "deny"
    deny.write_text("# mine\r\nPAD_CON0.PAD_TOP = 2\r\n")
    assert [t["effect"] == "denied" for t in rkre_json("fuzz", job, *PAD, "--deny", deny)][:3] == [
        False,
        True,
        False,
    ]
    deny.write_text("\nNO_SUCH_FIELD\n")
    assert f"{deny}:2: " in rkre_error("fuzz", job, "--deny", deny)


def test_the_sample_journal_resumes(job, tmp_path):
    journal = shutil.copy(ROOT / "tests/samples/fuzz-1.journal", tmp_path / "journal")
    effects = [trial["effect"] for trial in rkre_json("fuzz", job, *PAD, "--journal", journal)]
    assert effects[:3] == ["rows moved", "rows moved", "crash"] and len(effects) == 5


def test_a_journal_of_something_else_is_left_alone(job, tmp_path):
    journal = tmp_path / "journal"
    rkre("fuzz", job, *PAD, "--journal", journal)
    text = journal.read_text()
    cases = {
        "another capture": text.replace('"plan":"', '"plan":"0'),
        'oracle is "silicon"': text.replace('"model"', '"silicon"'),
        "version 2": text.replace('"rkre_fuzz":1', '"rkre_fuzz":2'),
        "journal:3: not JSON": text.replace('{"trial":0', "{oops"),
        "not a journal": "my notes",
    }
    for message, content in cases.items():
        journal.write_text(content)
        assert message in rkre_error("fuzz", job, *PAD, "--journal", journal)
        assert journal.read_text() == content


def test_a_capture_that_does_not_work_is_refused(tmp_path):
    path = lint_jobs.gemm().set(MRDMA_DISABLE=0).save(tmp_path / "job.jsonl")
    assert "needs a job that works" in rkre_error("fuzz", path)


def evidence(folder):
    registers = json.loads((folder / "rk3588/registers.json").read_text())["registers"]
    owners = [(r["name"], r) for r in registers] + [
        (f["name"], f) for r in registers for f in r.get("fields", [])
    ]
    return [
        (name, e)
        for name, owner in owners
        for e in owner.get("evidence", [])
        if "Fuzzed" in e.get("note", "")
    ]


def test_results_of_the_model_are_never_evidence_about_silicon(job, tmp_path):
    rkre("fuzz", job, *PAD, "--merge", tmp_path / "direct")
    on_board(job, *PAD, "--device", NODE, "--merge", tmp_path / "node")
    for folder in ("direct", "node"):
        ((name, entry),) = evidence(tmp_path / folder)
        assert (name, entry["oracle"], entry["source"]) == ("PAD_TOP", "model", "virtual")
        assert "rows moved" in entry["note"]
    rkre("fuzz", job, "-f", "0x3030", "--merge", tmp_path / "direct")
    assert len(evidence(tmp_path / "direct")) == 2
    assert "rows moved" in rkre("reg", "--dict", tmp_path / "direct", "PAD_CON0.PAD_TOP").stdout


@pytest.mark.parametrize(("driver", "node"), [("rknpu", NODE), ("rocket", "/dev/accel/accel0")])
def test_through_a_device_node(driver, node, job):
    options = [
        "-f",
        "CNA_PAD_CON0.PAD_TOP",
        "-f",
        "DPU_FEATURE_MODE_CFG.FLYING_MODE",
        "-f",
        "SURF_ADD",
        "-f",
        "LINE_STRIDE",
    ]
    trials = on_board(job, *options, "--device", node, run=["--driver", driver])
    found = by_change(trials)
    assert (
        found["CNA_PAD_CON0.PAD_TOP", 1]["effect"]
        == found["CNA_PAD_CON0.PAD_TOP", 1]["model_effect"]
        == "rows moved"
    )
    assert found["DPU_FEATURE_MODE_CFG.FLYING_MODE", 1]["effect"] == "hang"
    assert found["CNA_DMA_CON1.LINE_STRIDE", 0x8000000]["effect"] == "skipped"
    assert not any(trial.get("disagrees") for trial in trials)


def test_a_device_that_differs_from_the_model(job):
    """With --no-compute the device finishes every job and writes nothing."""
    trials = on_board(job, *PAD, "--device", NODE, run=["--no-compute"], status=1)
    assert trials
    assert all(trial["disagrees"] and trial["effect"] == "no effect" for trial in trials)


@pytest.fixture
def wedging(job, tmp_path):
    """Runs fuzz on a device that locks up at its given submit, until the file `wedged` goes."""
    library = tmp_path / "wedge.so"
    source = ROOT / "tests/wedge.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)

    def run(at, *options, status=0):
        preload = f'LD_PRELOAD={library}:$LD_PRELOAD WEDGE_AT={at} WEDGE_FILE=wedged exec "$@"'
        command = [RKRE, "fuzz", "--json", job, *PAD, "--device", NODE, "--journal", "journal"]
        return rkre(
            "run", "--", "sh", "-c", preload, "sh", *command, *options, status=status, cwd=tmp_path
        )

    return run


def test_on_a_board_the_journal_is_synced_before_each_trial_and_a_good_job_follows(wedging):
    calls = [
        line.split()[1] for line in wedging(0).stderr.splitlines() if line.startswith("wedge:")
    ]
    assert calls == ["submit", "submit", "sync"] + ["sync", "submit", "submit"] * 5


def test_a_board_that_locks_up_is_recovered(wedging, tmp_path):
    # Two runs of the good job, two for the first trial, and then the second trial.
    done = wedging(5, "--recover", "rm wedged", "--deny", "deny", status=1)
    trials = [json.loads(line) for line in done.stdout.splitlines()]
    assert [trial.get("spoiled", False) for trial in trials] == [False, True, False, False, False]
    assert (trials[1]["effect"], trials[1]["model_effect"]) == ("hang", "rows moved")
    assert "0x1068[3:0] = 0x2" in (tmp_path / "deny").read_text()


def test_without_a_recovery_command_it_stops_and_resumes(wedging, tmp_path):
    assert "the known-good job has failed since trial 1" in wedging(5, status=2).stderr
    (tmp_path / "wedged").unlink()
    assert len(wedging(0, status=1).stdout.splitlines()) == 5
    starts = [line["start"] for line in whole_lines(tmp_path / "journal") if "start" in line]
    assert starts == [0, 1, 2, 3, 4]
