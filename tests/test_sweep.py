"""`rkre sweep`: choosing points, surviving them, resuming and sharding."""

import os
import pty
import shutil
import signal
import subprocess

import pytest
from support import BUILD, RKRE, ROOT, read_lines, rkre, rkre_error, rkre_json
from vendor import build_stand_in

SMALL = ("-k", 32, "-n", 32, "--dtype", "int8")


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    return "--runtime", build_stand_in(tmp_path_factory.mktemp("runtime"))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def captures(folder):
    return sorted(path.stem for path in folder.glob("*.jsonl"))


def names(*options):
    """The points that a sweep tries, in order."""
    return [line["name"] for line in rkre_json("sweep", "-j1", *options)[:-1]]


def test_a_grid_of_lists_and_ranges(runtime, out):
    options = ("-m", "1,4..9:4,4", "-k", "32..200:x2", "-n", 16, "--layout", "normal,native")
    assert rkre("sweep", *runtime, *options, "-o", out).stdout.endswith("18 done, 18 recorded\n")
    sizes = [f"{m}x{k}x16" for m in (1, 4, 8) for k in (32, 64, 128)]
    assert captures(out) == sorted(f"fp16-{a}-{b}" for a in ("normal", "native") for b in sizes)
    assert len(os.listdir(out)) == 18 + 1
    lines = read_lines(out / "fp16-native-8x64x16.jsonl")
    assert lines[0]["labels"].items() >= {"m": 8, "k": 64, "ac_native": 1, "b_native": 1}.items()
    assert [line["address"] for line in lines if "address" in line] == ["0xfffff000"]


def test_perturbations(runtime, out):
    options = ("-m", "4,5", "--b-layout", "normal,native", "--core-mask", "0,2", "--perturb")
    assert names(*runtime, *SMALL, *options, "-o", out) == [
        "int8-normal-4x32x32",
        "int8-normal-bnative-4x32x32",
        "int8-normal-4x32x32-mask2",
        "int8-normal-5x32x32",
    ]


def test_random_draws_follow_the_seed(runtime, tmp_path):
    def draw(folder, *options):
        wide = ("-m", "17..1040", "-k", 32, "-n", 1, "--random", 60)
        drawn = names(*runtime, *wide, *options, "-o", tmp_path / folder)
        return [int(name.split("-")[2].split("x")[0]) for name in drawn]

    first = draw("a")
    assert first == draw("b") != draw("c", "--seed", 2) and len(set(first)) == 60
    assert sorted(draw("d", "--log-scale"))[30] < 200 < sorted(first)[30]
    assert len(names(*runtime, *SMALL, "-m", "1..3", "--random", 9, "-o", tmp_path / "e")) == 3


@pytest.mark.parametrize(
    "text",
    [
        "int8 4x32x16\n# a note\n\n8 64 32 int8  # another\n",
        "m=4 k=32 n=16 dtype=int8\r\nint8, 8, 64, 32",
        '{"m":4,"k":32,"n":16,"dtype":"int8","x":[]}\n{"m":8,"k":64,"n":32,"dtype":"int8"}\n',
        '\ufeffN;"note";M;K;dtype\n16;a, b;4;32;int8\n;;;;\n32;;8.0;64;int8\n',
    ],
)
def test_lists_in_several_forms(runtime, out, text):
    options = ("--json", "-j1", "--shapes", "-", "--layout", "native,normal", "-o", out)
    rkre("sweep", *runtime, *options, input=text)
    shapes = [f"int8-{a}-{b}" for a in ("native", "normal") for b in ("4x32x16", "8x64x32")]
    assert captures(out) == shapes


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        ("-m 0", "", "m: '0' is not an integer from 1"),
        ("-m 8..4", "", "the range 8..4 is empty"),
        ("-m 1..4:0", "", "no step"),
        ("-m 1,,2", "", "a value is missing"),
        ("-m 1 -k 32", "", "no value is given for n"),
        ("-m 1..9999 -k 1..9999 -n 1", "", "at most 1000000 points"),
        ("--dtype bf16", "", "not bf16"),
        ("--var size=1", "", "a matmul has no variable 'size'"),
        ("--shard 3/2", "", "not I/N"),
        ("-- true", "", "either --runtime LIB or a command"),
        ("--shapes -", "4 32 32\n4 32 3.5\n", "-:2: n: '3.5' is not an integer"),
        ("--shapes -", "m,k,n\n1,32\n", "-:2: n: a value is missing"),
        ("--shapes -", "# nothing\n", "lists no point"),
    ],
)
def test_bad_input_gets_one_line(runtime, out, options, text, message):
    assert message in rkre_error("sweep", *runtime, "-o", out, *options.split(), input=text)
    assert not out.exists()


def test_faults_are_results_and_the_sweep_goes_on(runtime, out):
    options = (*runtime, *SMALL, "-k", 33, "-m", "12..17", "--timeout", 2, "-o", out)
    *entries, totals = rkre_json("sweep", *options, "--check", status=1)
    results = {e["labels"]["m"]: e["result"] for e in entries if e["labels"]["k"] == 32}
    expected = ["recorded", "crashed", "timeout", "wrong", "failed", "recorded"]
    assert results == dict(enumerate(expected, 12))
    assert (totals["refused"], totals["finished"]) == (6, 12)
    assert captures(out) == [f"int8-normal-{m}x32x32" for m in (12, 15, 16, 17)]
    assert read_lines(out / "sweep.journal")[1:] == entries
    assert rkre_json("sweep", *options, "--compute") == [totals | {"resumed": 12}]
    assert 'had another "compute"' in rkre_error("sweep", *options)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_resuming_repeats_nothing_and_skips_nothing(runtime, out, stop, tmp_path):
    options = [*map(str, (*runtime, *SMALL, "-m", "17..216", "-o", out))]
    env = os.environ | {"TMPDIR": str(tmp_path)}
    command = [RKRE, "sweep", "--json", *options]
    # The small pipe holds the sweep up before it can finish.
    with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=4096, env=env) as process:
        process.stdout.readline()
        assert "another sweep is writing" in rkre_error("sweep", *options)
        process.send_signal(stop)
        process.communicate()
    assert process.returncode == -stop
    with (out / "sweep.journal").open("a") as journal:
        journal.write('{"name":"cut sh')
    assert 0 < rkre_json("sweep", *options)[-1]["resumed"] < 200
    assert sorted(line["name"] for line in read_lines(out / "sweep.journal")[1:]) == captures(out)
    assert len(captures(out)) == len(os.listdir(out)) - 1 == 200
    assert all(read_lines(path)[-1]["event"] == "end" for path in out.glob("*.jsonl"))
    (out / "int8-normal-20x32x32.jsonl").unlink()
    assert names(*options) == ["int8-normal-20x32x32"]


def test_shards_merge_by_copying(runtime, out, tmp_path):
    options = (*runtime, *SMALL, "-m", "20..99", "--random", 20)
    parts = [names(*options, "--shard", f"{i}/3", "-o", tmp_path / str(i)) for i in (1, 2, 3)]
    assert [*map(len, parts)] == [7, 7, 6]
    for i in (1, 2, 3):
        shutil.copytree(tmp_path / str(i), out, dirs_exist_ok=True)
    assert names(*options, "-o", out) == [] and len(captures(out)) == 20


def test_a_point_that_took_a_board_down_is_blamed(out):
    """The board is the virtual NPU behind a node's path, and the command kills the sweep."""
    command = ("sh", "-c", "test {x} != 2 || kill -KILL $PPID")
    sweep = (RKRE, "sweep", "--device", "/dev/dri/card1", "--var", "x=1..3", "-o", out, *command)
    rkre("run", *sweep, status=128 + signal.SIGKILL)
    lines = rkre("run", *sweep).stdout.splitlines()
    assert lines[0] == "x=2: crashed: the sweep or the board died while it ran"
    assert "3 of 3 done (1 before), 2 recorded, 1 crashed" in lines[1]


def test_any_command(out, tmp_path):
    visitor = min(BUILD.glob("tests/*/visitor"))
    script = (
        f"echo {{size}} {{mode}} {{other}} >> {tmp_path}/log; {visitor}; exit $(({{size}} / 8))"
    )
    options = ("--var", "size=4,8", "--var", "mode=fast,../a b", "-o", out)
    *entries, _ = rkre_json("sweep", *options, "--", "sh", "-c", script)
    assert [entry["result"] for entry in entries] == ["recorded"] * 2 + ["failed"] * 2
    assert entries[2]["detail"] == "exit status 1: rknpu fffff000"
    assert (tmp_path / "log").read_text().splitlines()[:2] == ["4 fast {other}", "4 ../a b {other}"]
    assert captures(out) == sorted(entry["name"] for entry in entries)
    assert read_lines(out / "size=8,mode=fast.jsonl")[0]["labels"] == {"size": 8, "mode": 0}


def test_progress_shows_only_on_a_terminal(runtime, tmp_path):
    options = [*map(str, (*runtime, *SMALL, "-m", "1..3"))]
    assert rkre("sweep", *options, "-o", tmp_path / "a").stderr == ""
    try:
        ours, theirs = pty.openpty()
    except OSError:
        pytest.skip("this system has no pseudo-terminals")
    subprocess.run([RKRE, "sweep", *options, "-o", tmp_path / "b"], stderr=theirs, check=True)
    assert b"1 of 3, about 0:0" in os.read(ours, 999)


def test_a_journal_of_version_1_is_understood(runtime, out):
    header, *entries = (ROOT / "tests/samples/sweep-1.journal").read_text().splitlines(True)
    options = (*runtime, "-m", 4, "-n", 16, "--compute", "-o", out)
    rkre("sweep", *options, "-k", 35)
    ours = read_lines(out / "sweep.journal")[0]["settings"]["runtime"]
    theirs = read_lines(ROOT / "tests/samples/sweep-1.journal")[0]["settings"]["runtime"]
    (out / "old.journal").write_text(header + "".join(entries))
    assert 'had another "runtime"' in rkre_error("sweep", *options, "-k", 33)
    (out / "old.journal").write_text(header.replace(theirs, ours) + "".join(entries))
    assert names(*options, "-k", 33) == []


def test_further_points_go_where_formulas_disagree(out):
    """Rivals that agree on a few small shapes part ways outside their range."""
    command = (RKRE, "synth", "--dtype", "int8", "-m", "{m}", "-k", "{k}", "-n", 32, "--check")
    few = "".join(
        f"m={m} k={32 * k}\n" for m, k in zip(range(2, 9), (1, 3, 2, 5, 4, 7, 6), strict=True)
    )
    values = ("-m", "2..200", "-k", "32..1024:32", "--shapes", "-", "--adapt", 1, "-o", out)
    lines = rkre_json("sweep", *values, *command, "--device", "/dev/dri/card1", input=few)
    *entries, adapted, totals = lines
    assert adapted["adapted"] == 1 and totals["recorded"] == 8
    assert entries[7]["labels"]["m"] > 8 or entries[7]["labels"]["k"] > 224


def test_a_captures_labels_serve_as_a_point(runtime, out):
    labels = '{"m":4,"k":32,"n":32,"dtype":0,"bits":8,"ac_native":1,"b_native":0,"core_mask":0}'
    rkre("sweep", *runtime, "--shapes", "-", "-o", out, input=labels)
    assert captures(out) == ["int8-native-bnormal-4x32x32"]
