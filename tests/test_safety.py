"""No command destroys an input, leaves half a file, or takes a failed write for success."""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tarfile
import time

import numpy as np
import pytest
from recording import gemm_words
from support import (
    BUILD,
    PUBLIC,
    RKRE,
    ROOT,
    RUNTIME,
    needs_runtime,
    needs_shared,
    read_lines,
    rkre,
    rkre_error,
    rkre_json,
    write_lines,
)
from vendor import build_stand_in

SMALL = ("--dtype", "int8", "-m", 4, "-k", 32, "-n", 32)
MODEL = PUBLIC.parent / "networks/nsbb+rknn-wakeword/sub_after_first_relu.rknn"  # fp16 1x1x40x151
TWICE = "is both an input and the output"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rkre("synth", *SMALL, "--seed", 1, "-o", "g.jsonl")
    return tmp_path


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    return build_stand_in(tmp_path_factory.mktemp("runtime"))


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    words = gemm_words(tmp_path_factory.mktemp("words"))
    return [sys.executable, "-S", ROOT / "tests/recorder_guest.py", "repeat", words]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def shell(script, *arguments):
    command = ["bash", "-c", script, RKRE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def repeat_submit(source, path, count):
    lines = read_lines(source)
    first = next(i for i, line in enumerate(lines) if line.get("event") == "submit")
    tasks = [line for line in lines if line.get("event") == "task"]
    write_lines(path, [*lines[:first], *tasks])
    text = path.read_text().splitlines(keepends=True)
    with open(path, "w") as out:
        out.writelines(text[:first])
        for number in range(count):
            submit = write_lines(path.with_suffix(".one"), [lines[first] | {"id": number}])
            out.writelines([submit.read_text(), *text[first:]])
        out.write('{"event":"end"}\n')
    return path


@pytest.mark.parametrize("command", ["import", "report", "extract --operand input", "pack", "doc"])
@pytest.mark.parametrize("output", ["g.jsonl", "./g.jsonl", "soft", "hard", "g.jsonl.data"])
def test_an_input_is_never_the_output(here, command, output):
    os.symlink("g.jsonl", "soft")
    os.link("g.jsonl", "hard")
    before = files_in(here)
    options = ["--format", "seen"] if command == "doc" else []
    assert TWICE in rkre_error(*command.split(), *options, "g.jsonl", "-o", output)
    assert files_in(here) == before


def test_inputs_of_options_programs_and_folders_are_safe_too(here, runtime):
    shutil.copy("/bin/true", "app")
    shutil.copy(runtime, "runtime.so")
    np.save("a.npy", np.ones((4, 32), np.int8))
    (here / "g.s").write_text(rkre("dump", "--asm", "g.jsonl").stdout)
    before = files_in(here)
    for command in (
        "trace -o app -- ./app",
        "trace -o g.s -- cat g.s",
        "asm g.s --base g.jsonl -o g.s",
        "synth --dtype int8 -a a.npy -n 32 -o a.npy",
        "synth --dtype int8 -a a.npy -n 32 --check -c a.npy",
        "probe --runtime runtime.so --dtype int8 -m4 -k32 -n32 -o runtime.so",
        "pack . -o g.jsonl",
    ):
        assert TWICE in rkre_error(*command.split()), command
    assert "standard output" in shell('"$0" dump g.jsonl >> g.jsonl').stderr
    assert files_in(here) == before


def test_two_outputs_are_never_one_file(here, runtime):
    os.symlink(".", "link")
    before = files_in(here)
    for command in (("synth", "--check"), ("probe", "--runtime", runtime)):
        for other in ("out", "link/out", "out.data"):
            said = rkre_error(*command, *SMALL, "-o", "out", "-c", other)
            assert f"{other}: both --output and --c-file would write it" in said
    assert "would write it" in rkre_error("trace", "--virtual", "-oout", "--log", "out", "true")
    assert files_in(here) == before
    rkre("synth", "--check", *SMALL, "-o", os.devnull, "-c", os.devnull)


def test_a_live_capture_is_not_replaced(here, guest):
    script = '"$@"; echo recorded; read line'
    command = [RKRE, "trace", "--virtual", "-o", "live", "--", "sh", "-c", script, "sh", *guest]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        while first.stdout.readline() not in (b"recorded\n", b""):
            pass
        for second in (("trace", "--virtual", "-o", "live", "true"), ("synth", *SMALL, "-olive")):
            assert "another trace is recording" in rkre_error(*second)
        first.communicate(b"\n")
    assert rkre_json("dump", "--summary", "live")[0]["submits"] == 2


@pytest.mark.parametrize("command", ["lint", "diff g.jsonl", "replay"])
def test_a_closed_pipe_is_no_success(here, command):
    listing = rkre("dump", "--asm", "g.jsonl").stdout.replace("DATA_BANK=1", "DATA_BANK=0")
    rkre("asm", "-", "--base", "g.jsonl", "-o", "bad.jsonl", input=listing)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [RKRE, *command.split(), "bad.jsonl"],
        stdout=writer,
        stderr=subprocess.PIPE,
        restore_signals=False,
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (2, b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_temporary_file(here, number):
    before = files_in(here)
    with subprocess.Popen([RKRE, "pack", "-", "-o", "p.rkre"], stdin=subprocess.PIPE) as packer:
        while not list(here.glob("*.tmp")):
            assert packer.poll() is None
            time.sleep(0.01)
        packer.send_signal(number)
        assert packer.wait() == -number
    assert files_in(here) == before


@pytest.mark.parametrize("command", ["run", "trace --virtual -o out"])
def test_a_signal_as_the_program_ends_leaves_no_folder(here, command):
    """timeout(1) sends two, of which the second can come after the program's end."""
    os.mkdir("tmp")
    script = "kill -STOP $PPID; kill -INT $PPID; kill $PPID; (sleep 0.2; kill -CONT $PPID) & exit 0"
    rkre(*command.split(), "--", "sh", "-c", script, env=os.environ | {"TMPDIR": "tmp"})
    assert os.listdir("tmp") == []


def test_a_closed_stream_is_not_the_output_file(here):
    assert shell('"$0" selftest --device virtual --soc rk3568 -o results >&-').returncode == 0
    assert len(read_lines("results")) > 10
    assert shell('"$0" dump g.jsonl >&-').returncode == 2


@pytest.mark.parametrize("command", ["learn", "report", "pack", "minimize", "import"])
def test_an_unwritable_output_is_found_before_any_input_is_read(here, command):
    assert "g.jsonl/out: cannot write" in rkre_error(command, "absent.jsonl", "-o", "g.jsonl/out")


def test_a_large_capture_needs_no_address_space(here):
    rkre("synth", "--dtype", "int4", "-m", 2000, "-k", 256, "-n", 64, "-o", "job.jsonl")
    large = repeat_submit("job.jsonl", here / "large.jsonl", 21)
    assert large.stat().st_size > 80e6

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (70000 << 10,) * 2)

    rkre("pack", large, "--level", 1, "-o", "large.rkre")
    for path in (large, "large.rkre"):
        rkre("lint", path, preexec_fn=limit)


def peak_bytes(*arguments):
    """A small process starts it, since a child inherits its parent's peak."""
    script = "import os, sys; print(os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0)[1:])"
    command = [sys.executable, "-S", "-c", script, RKRE, *map(str, arguments)]
    said = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()[-1]
    assert said.startswith("(0, ")
    return int(re.search(r"ru_maxrss=(\d+)", said)[1]) << 10


def test_replay_holds_each_buffer_once(here):
    rkre("synth", "--dtype", "int8", "-m", 1, "-k", 4096, "-n", 8192, "--seed", 1, "-o", "w.jsonl")
    weights = os.path.getsize("w.jsonl.data")
    assert peak_bytes("replay", "w.jsonl") - peak_bytes("replay", "g.jsonl") < 2.5 * weights


def test_asm_holds_the_words_and_not_the_text(here):
    rkre("synth", "--dtype", "int4", "-m", 2000, "-k", 256, "-n", 64, "-o", "job.jsonl")
    long = repeat_submit("job.jsonl", here / "long.jsonl", 5)
    for name in ("long", "g"):
        assert shell('"$0" dump --asm $1.jsonl > $1.s', name).returncode == 0
    least = peak_bytes("asm", "g.s", "-o", "out")
    grown = peak_bytes("asm", "long.s", "--base", long, "--format", "hex", "-o", "out") - least
    assert grown < os.path.getsize("long.s") / 2


def test_an_installed_tree_may_have_any_name(here, guest):
    root = here / "my tools, v1: new"
    shutil.copytree(BUILD / "lib/rkre", root / "lib/rkre")
    (root / "bin").mkdir()
    shutil.copy(RKRE, root / "bin")
    command = [root / "bin/rkre", "trace", "--virtual", "-o", "out", "--", "env", "-i", *guest]
    subprocess.run(command, check=True, capture_output=True)
    assert rkre_json("dump", "--summary", "out")[0]["submits"] == 2


def on_a_small_disk(script, *arguments):
    """Runs the script in `disk`, which holds 256 KiB and has a file `ballast` of 192."""
    setup = "mount -t tmpfs -o size=256k none disk && head -c 192k /dev/zero > disk/ballast"
    os.mkdir("disk")
    if subprocess.run(["sh", "-c", f"unshare -rm sh -c '{setup}'"], capture_output=True).returncode:
        pytest.skip("cannot mount a small file system")
    command = ["unshare", "-rm", "bash", "-c", f"{setup} && cd disk && {script}", RKRE]
    return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize("subject", ["matmul", "command"])
def test_a_sweep_stops_on_a_full_disk_and_resumes(here, runtime, guest, subject):
    options = ["--runtime", runtime, "--dtype", "int8", "-m", "17..40", "-k", 32, "-n", 32]
    if subject == "command":
        options = ["--var", "m=1..4", "--", *guest]
    script = """sweep() { "$0" sweep -j1 --keep buffers -o out "$@"; }
        sweep "$@"; echo "status $?"; cp -r out ../stopped; mount -o remount,size=9m .
        sweep "$@"; echo "status $?"; cp -r out ../resumed"""
    done = on_a_small_disk(script, *options)
    assert [line for line in done.stdout.splitlines() if "status" in line] == [
        "status 2",
        "status 0",
    ]
    assert "No space left" in done.stderr
    captures = list(here.glob("resumed/*.jsonl"))
    assert len(captures) == (4 if subject == "command" else 24)
    for capture in [*captures, *here.glob("stopped/*.jsonl")]:
        lines = read_lines(capture)
        assert lines[-1] == {"event": "end"} and "omitted" not in str(lines)


def test_probe_leaves_nothing_on_a_full_disk(here, runtime):
    script = 'head -c 60k /dev/zero >> ballast; "$0" probe "$@" -o out; echo $?; ls -A'
    done = on_a_small_disk(script, "--runtime", runtime, *SMALL)
    assert done.stdout == "2\nballast\n" and "rkre: out: cannot write: No space" in done.stderr


def test_a_file_size_limit_is_an_error(here, runtime):
    done = shell('ulimit -f 0; "$0" probe "$@" -o out', "--runtime", runtime, *SMALL)
    assert done.returncode == 2 and not os.path.exists("out")


@pytest.mark.parametrize("kept", [0, 5, -20])
def test_resuming_repairs_a_cut_capture(here, runtime, kept):
    options = ("--runtime", runtime, *SMALL, "-m", 5, "-o", "out")
    rkre("sweep", *options)
    capture = here / "out/int8-normal-5x32x32.jsonl"
    capture.write_bytes(capture.read_bytes()[:kept])
    assert capture.name in rkre("lint", "out", status=2 if kept >= 0 else 0).stderr
    rkre("sweep", *options)
    assert read_lines(capture)[-1] == {"event": "end"}


NAMES = ["run 12:30:05", "run 12:31:05", "モデル", "größe", "é" * 100, "-x"]


def test_a_pack_keeps_its_members_names(here):
    for name in NAMES:
        shutil.copy("g.jsonl", f"{name}.jsonl")
    rkre("pack", *[f"./{name}.jsonl" for name in NAMES], "--no-data", "-o", "a:b.rkre")
    rkre("pack", "a:b.rkre", "-o", "again.rkre")
    listed = [line["name"] for line in rkre_json("pack", "--list", "again.rkre")]
    assert listed == sorted(f"again.rkre:{name}.jsonl" for name in NAMES)
    for name in NAMES:
        assert "GEMM" in rkre("dump", "--brief", f"a:b.rkre:{name}").stdout


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
def test_long_paths_in_an_archive(here, form):
    paths = [f"{'deep/' * 24}größe-{number}.jsonl" for number in (1, 2)]
    with tarfile.open("a.tar", "w", format=form) as archive:
        for path in paths:
            archive.add("g.jsonl", path)
            archive.add("g.jsonl.data", f"{path}.data")
    assert "bit for bit" in rkre("replay", f"a.tar:{paths[1]}").stdout


@pytest.mark.skipif(not os.environ.get("RKRE_FULL"), reason="RKRE_FULL is not set")
def test_a_long_run_of_equal_submits_packs(here):
    rkre("synth", "--dtype", "int4", "-m", 200, "-k", 256, "-n", 64, "-o", "job.jsonl")
    rkre("pack", repeat_submit("job.jsonl", here / "long.jsonl", 2000), "-o", "long.rkre")
    assert rkre_json("dump", "--summary", "long.rkre")[0]["submits"] == 2000
    subprocess.run(["zstd", "-qt", "long.rkre"], check=True)


@pytest.mark.parametrize(("dtype", "value"), [("fp16", 1e5), ("fp16", -65520), ("bf16", 1e39)])
def test_an_operand_that_overflows_is_refused(here, dtype, value):
    a = np.ones((4, 32))
    a[2, 5] = value
    np.save("a.npy", a)
    message = rkre_error("synth", "--dtype", dtype, "-a", "a.npy", "-n", 32, "--check")
    assert message.endswith(f"is {value:g}, which {dtype} cannot hold") and "a.npy" in message


@pytest.mark.parametrize(("value", "count"), [(np.nan, 32), (1, 0)])
def test_a_check_tells_of_results_that_are_no_numbers(here, value, count):
    a = np.ones((4, 32))
    a[2, 5] = value
    np.save("a.npy", a)
    said = rkre("synth", "--dtype", "fp16", "-a", "a.npy", "-n", 32, "--check").stderr
    assert re.findall(r"(\d+) of the results are NaN", said) == ([str(count)] if count else [])


def test_a_check_tells_of_results_that_overflow(here):
    np.save("a.npy", np.full((8, 4, 4), 300.0))
    options = ("--op", "mul", "--dtype", "fp16", "-a", "a.npy", "-b", "a.npy", "--check")
    assert (
        "128 of the results are NaN or beyond fp16"
        in rkre_json("synth", *options)[0]["warnings"][0]
    )


@needs_shared
def test_a_model_s_input_that_overflows_is_told(here):
    x = np.ones((40, 151))
    x[3, :4] = 1e5, -1e9, -np.inf, 65504
    np.save("x.npy", x)
    assert rkre_json("replay", MODEL, "--input", "x.npy")[0]["inputs_overflowed"] == 2
    assert "cannot hold 2 of" in rkre("layers", MODEL, "--input", "x.npy", "--tensors", "t").stderr
    assert "cannot hold" not in rkre("replay", MODEL).stdout


@needs_shared
@needs_runtime
def test_probe_reads_a_model_s_inputs_as_replay_does(here):
    model = MODEL.with_name("test_conv_c16.rknn")
    probe = ("probe", "--runtime", RUNTIME, "--model", model, "--tensors")
    rkre("replay", model, "--tensors", "t")
    expected = np.load("t/output0.npy")
    np.save("last.npy", np.load("t/input0.npy").transpose(0, 2, 3, 1))
    assert "add --nhwc" in rkre_error(*probe, "u", "--input", "last.npy")
    for options in (("t", "--input", "t/input0.npy"), ("u", "--input", "last.npy", "--nhwc")):
        rkre(*probe, *options)
        assert np.array_equal(np.load(f"{options[0]}/output0.npy"), expected)
