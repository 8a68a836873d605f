"""`rkre trace` and the recorder, on every interface of the virtual NPU."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import jsonschema
import pytest
from recording import ARCHITECTURES, Recording, gemm_words, preload
from support import RKRE, ROOT, RUNTIME, needs_runtime, rkre, rkre_error, rkre_json

SCHEMA = jsonschema.Draft202012Validator(
    json.loads((ROOT / "docs/capture.schema.json").read_text())
)


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    words = gemm_words(tmp_path_factory.mktemp("words"))
    script = ROOT / "tests" / "recorder_guest.py"
    return lambda scenario, *arguments: [sys.executable, "-S", script, scenario, words, *arguments]


@pytest.fixture
def trace(guest, tmp_path):
    """Traces a scenario, and checks the capture against the schema."""

    def run(scenario, options="", name="out"):
        command = ["--virtual", *options.split(), "-o", tmp_path / name]
        done = rkre("trace", *command, "--", *guest(*scenario.split()), timeout=120)
        capture = Recording(tmp_path / name)
        for line in capture.header, *capture.events:
            SCHEMA.validate(line)
        capture.stderr = done.stderr
        capture.seen = [list(map(bytes.fromhex, json.loads(s))) for s in done.stdout.splitlines()]
        return capture

    return run


def contents(capture):
    return [[job["a"], job["b"], job["c"]] for job in capture.jobs() if "words" in job]


def summary(capture):
    return rkre_json("dump", "--summary", capture.path)[0]


@pytest.mark.parametrize(
    ("scenario", "options"),
    [
        ("repeat", ""),
        ("repeat", "--sync"),
        ("repeat 2 /dev/dri/renderD129", ""),
        ("repeat 2 /dev/dri/card1 B", "--driver-version 0.8.8"),
        ("repeat 2 /dev/dri/card1 A", "--driver-version 0.5.0"),
        ("repeat 2 /dev/rknpu B", "--dma-heap"),
        ("imports /dev/rknpu", "--dma-heap"),
        ("imports /dev/dri/card1", ""),
        ("imports_into_a_domain", ""),
        ("rocket", "--driver rocket"),
        ("all_domains", ""),
        ("based", ""),
        ("fences", "--fences"),
        ("no_fences", ""),
        ("descriptors", ""),
        ("closes_everything", ""),
        ("shared", ""),
        ("spawns", ""),
        ("unmapped", ""),
        ("never_mapped", ""),
    ],
)
def test_a_capture_holds_what_the_program_saw(trace, scenario, options):
    capture = trace(scenario, f"--strict-cache {options}")
    assert capture.seen and all(any(c) for _, _, c in capture.seen)
    assert contents(capture) == capture.seen
    assert (capture.omitted(), capture.events[-1], capture.stderr) == ([], {"event": "end"}, "")
    assert capture.header["driver"] == ("rocket" if scenario == "rocket" else "rknpu")
    rkre("replay", capture.path)
    rkre("lint", capture.path)


def test_the_header_names_the_machine_and_the_labels(trace):
    header = trace(
        "cores", "--soc rk3588 --driver-version 0.9.7 --label m=4 --label x=-0x10"
    ).header
    wanted = {"soc": "rk3588", "driver_version": "0.9.7", "device": "virtual", "source": "trace"}
    assert header | wanted == header and header["labels"] == {"m": 4, "x": -16}
    for soc in "rk3576", "rk3568":
        assert trace("repeat", f"--soc {soc} --no-compute").header["soc"] == soc


@needs_runtime
def test_the_header_names_the_runtime_even_when_it_is_renamed(tmp_path):
    library = shutil.copy(RUNTIME, tmp_path / "vendor.so")
    shape = "--dtype int8 --layout normal -m 4 -k 32 -n 32".split()
    rkre("probe", "--runtime", library, *shape, "-o", tmp_path / "out")
    capture = Recording(tmp_path / "out")
    notes = subprocess.run(["readelf", "-n", library], capture_output=True, text=True).stdout
    assert capture.header["runtime"]["version"] == "1.6.0"
    assert f"Build ID: {capture.header['runtime']['build_id']}\n" in notes
    for line in capture.header, *capture.events:
        SCHEMA.validate(line)


def test_the_tasks_are_those_that_the_mask_selects(trace):
    capture, indices = trace("cores"), []
    for event in capture.events:
        if event["event"] == "submit":
            indices.append([])
        elif event["event"] == "task":
            indices[-1].append(event["index"])
    assert indices == [[0, 2, 4], [2], [0, 2], [4, 5, 7]]
    assert summary(capture)["tasks_per_core"] == [3, 3, 1]


def test_failed_and_unknown_requests_are_kept(trace):
    capture = trace("faults")
    assert [done.get("errno", 0) for done in capture.of("done")] == [22, 22, 110, 0]
    assert capture.omitted() == ["tasks", "tasks", "words", "words"]
    figures = summary(capture)
    assert [figures[key] for key in ("failed_submits", "timeouts", "resets")] == [3, 1, 1]
    assert (figures["buffers"], figures["leaked_bytes"]) == ({"peak": 5, "end": 5}, 5 * 4096)
    listing = rkre("dump", "--ioctls", capture.path).stdout
    assert '0xc0086460, "8877665544332211") = -1 EINVAL (Invalid argument)' in listing
    assert "RKNPU_SUBMIT) = -1 EFAULT" in listing
    assert "RKNPU_ACTION, {code=ACT_RESET}" in listing
    assert "{flags=NON_CONTIGUOUS|CACHEABLE|KERNEL_MAPPING|IOMMU_LIMIT_IOVA_ALIGNMENT," in listing
    assert re.search(r"RKNPU_SUBMIT, \{flags=PC\|PINGPONG.* = -1 ETIMEDOUT .* # submit 2", listing)
    text = rkre("dump", "--summary", capture.path).stdout
    assert re.search(r"leaks +5 buffers of 20.0 KiB: buf1 \(4.0 KiB\)", text)


def test_another_driver_on_the_same_descriptor_is_left_alone(trace):
    assert [call[2] for call in trace("other_driver").calls()] == [0xC0086440]


def test_a_buffer_is_freed_with_the_last_thing_that_holds_it(trace):
    kinds = [event["event"] for event in trace("unmapped").events]
    assert kinds[-3:] == ["close", "free", "end"] and kinds.count("free") == 1


def test_after_an_exec_a_new_capture_finds_the_old_buffers(trace):
    first = trace("execs")
    assert contents(first) == first.seen and len(first.of("end")) == 1
    second = Recording(f"{first.path}.{first.header['pid']}")
    assert contents(second) == first.seen[-1:]


def test_a_value_that_looks_like_an_address_costs_the_program_no_writes(trace):
    capture = trace("lookalike", "--strict-cache")
    assert contents(capture) == capture.seen


def test_outputs_that_were_never_waited_for_are_said_to_be_left_out(trace):
    capture = trace("never_waits")
    assert [event.get("submit") for event in capture.of("omitted")] == [0, 1, None]
    assert capture.omitted() == ["outputs"] * 3 and not capture.of("outputs")


def test_words_only(trace):
    capture = trace("repeat", "--keep words")
    assert len(capture.of("task")) == 2 and not capture.of("data") and not capture.side
    assert capture.omitted() == ["contents"]


def test_a_range_of_submits_is_whole_in_itself(trace):
    capture = trace("repeat 6", "--submits 2-3")
    assert [submit["id"] for submit in capture.of("submit")] == [2, 3]
    assert contents(capture) == capture.seen[2:4]
    assert capture.omitted() == ["submits", "submits"]
    assert sum(call[2] == 0xC0686441 for call in capture.calls()) == 6
    rkre("replay", capture.path)
    rkre("lint", capture.path)


@pytest.mark.parametrize(
    ("scenario", "options"), [("repeat 40", "--max-size 60000"), ("limited", "")]
)
def test_at_a_cap_contents_go_first_and_then_the_capture_stops(trace, scenario, options):
    capture = trace(scenario, options)
    assert (
        len(capture.seen) == 40 and 45000 < capture.path.stat().st_size + len(capture.side) <= 60000
    )
    assert capture.omitted() == ["contents", "events"]
    assert contents(capture)[0] == capture.seen[0] and contents(capture)[-1][0] is None
    assert "stops short" in rkre("dump", capture.path).stderr


def test_unchanged_and_repeated_blocks_are_stored_once(trace):
    capture = trace("large_weights synced")
    assert contents(capture) == capture.seen
    assert 1 << 20 < len(capture.side) < (1 << 20) + 21 * 4 * 4096


def test_unsynced_writes_are_seen_or_said_to_be_left_out(trace):
    small = trace("small_unsynced")
    assert contents(small) == small.seen
    assert "missing-sync" in rkre("lint", small.path, status=1).stdout
    large = trace("large_weights unsynced")
    assert contents(large) != large.seen and large.omitted() == ["unsynced"]
    thorough = trace("large_weights unsynced", "--keep unsynced")
    assert contents(thorough) == thorough.seen and thorough.omitted() == []


def test_a_submit_is_on_disk_before_the_driver_has_it(guest, tmp_path):
    out = tmp_path / "out"
    command = [RKRE, "trace", "--virtual", "-o", out, "--", *guest("hangs")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as tracer:
        try:
            program, deadline = int(tracer.stdout.readline()), time.monotonic() + 30
            while '"words"' not in out.read_text() and time.monotonic() < deadline:
                time.sleep(0.01)
            os.kill(program, signal.SIGKILL)
        finally:
            tracer.send_signal(signal.SIGCONT)
    assert Recording(out).events[-1]["event"] == "task"
    assert summary(Recording(out)) | {"unreturned_submits": 1, "whole": False} == summary(
        Recording(out)
    )
    listing = rkre("dump", "--ioctls", out).stdout
    assert listing.endswith(" <unfinished ...>\n+++ submit 0 never returned +++\n")


def test_a_full_disk_does_not_harm_the_program(guest, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o size=160k none disk || exit 77; "$@" && cp disk/* .'
    command = [RKRE, "trace", "--virtual", "-o", disk / "out", "--", *guest("repeat", "60")]
    private = ["unshare", "-rm", "sh", "-c", script, "sh", *command]
    done = subprocess.run(private, cwd=tmp_path, capture_output=True, text=True)
    if done.returncode == 77 or done.stderr.startswith("unshare"):
        pytest.skip("this user cannot mount a small disk")
    assert done.returncode == 0 and len(done.stdout.splitlines()) == 60
    assert "No space left on device; recording stops here" in done.stderr
    assert "stops short" in rkre("dump", tmp_path / "out").stderr
    first = json.loads(done.stdout.splitlines()[0])
    assert [data.hex() for data in contents(Recording(tmp_path / "out"))[0]] == first


def test_a_full_disk_under_the_side_file_leaves_the_words(trace, tmp_path):
    (tmp_path / "out.data").symlink_to("/dev/full")
    capture = trace("repeat")
    assert len(capture.of("task")) == 2 and capture.omitted() == ["contents"]


def test_a_pipe_that_closes_does_not_kill_the_program(guest, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen(["head", "-c", "100", tmp_path / "pipe"], stdout=subprocess.PIPE) as head:
        done = rkre("trace", "--virtual", "-o", tmp_path / "pipe", "--", *guest("repeat", "50"))
        assert head.stdout.read().startswith(b'{"rkre":1')
    assert len(done.stdout.splitlines()) == 50 and "Broken pipe" in done.stderr


def test_plain_ld_preload_gives_each_process_its_own_file(guest, tmp_path):
    (tmp_path / "out").write_text("an older capture")
    script = (
        f'export RKRE_OUTPUT=out RKRE_LABELS=m=4,a-b=1,n=x LD_PRELOAD="{preload()} $LD_PRELOAD"'
    )
    script += """; sh -c 'cd /; "$@"; "$@"; true' sh "$@"; ls"""
    rkre("run", "--", "sh", "-c", script, "sh", *guest("repeat"), cwd=tmp_path)
    captures = [Recording(path) for path in tmp_path.glob("out*") if path.suffix != ".data"]
    assert [(len(c.of("outputs")), c.header["labels"]) for c in captures] == [(2, {"m": 4})] * 2


def test_a_program_with_no_npu_keeps_its_status_and_leaves_an_empty_capture(tmp_path):
    (tmp_path / "out").write_text("an older capture")
    done = rkre("trace", "-o", tmp_path / "out", "--", "sh", "-c", "exit 7", status=7)
    assert "used no NPU; with no board, add --virtual" in done.stderr
    assert Recording(tmp_path / "out").events == [{"event": "end"}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o missing/out -- true", "missing/out: No such file or directory"),
        ("-o . -- true", ".: Is a directory"),
        ("-o /dev/full -- true", "/dev/full: No space left on device"),
        ("-o - -- true", "standard output is the program's"),
        ("-o out -- ./missing", "missing"),
        ("-o out --label m -- true", '"m" is not NAME=INT'),
        ("-o out --label m=1.5 -- true", "is not NAME=INT"),
        ("-o out --submits 5-2 -- true", "is not like 10-20"),
        ("-o out --max-size 1x -- true", "is not a size"),
        ("-o out --keep all -- true", "--keep"),
        ("-o out --no-compute -- true", "add --virtual"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(options, message, tmp_path):
    assert message in rkre_error("trace", *options.split(), cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


HOOKS = """_Exit _exit close close_range closefrom dlsym dup dup2 dup3 execl execle execlp execv
execve execvp execvpe fcntl fcntl64 fexecve ioctl mmap mmap64 mprotect mremap munmap
poll ppoll syscall popen posix_spawn posix_spawnp system
rkre_trace_begin rkre_trace_end rkre_trace_role"""
NOT_FOR_GUESTS = r"printf|alloc$|^(f(open|write|puts|ree)|pthread_create|sigaction|abort|exit)$"


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_probe_asks_no_more_than_glibc_2_28_has(arch):
    if not preload(arch).exists():
        pytest.skip(f"no cross compiler for {arch}")
    text = subprocess.check_output(
        ["readelf", "-V", preload(arch).with_name("rkre-probe")], text=True
    )
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", text))) <= 28


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_preloads_ask_no_more_than_glibc_2_28_has(arch):
    if not preload(arch).exists():
        pytest.skip(f"no cross compiler for {arch}")
    for library in {preload(arch), *preload(arch).parent.glob("librkre-*.so")}:
        text = subprocess.run(
            ["readelf", "-dW", "--dyn-syms", library], capture_output=True, text=True
        ).stdout
        needed = set(re.findall(r"Shared library: \[(.*)\]", text))
        assert {name for name in needed if not name.startswith("ld-")} == {
            "libc.so.6",
            "libdl.so.2",
        }
        symbols = re.findall(r"(GLOBAL|WEAK) +DEFAULT +(\w+) (\w+)(?:@+GLIBC_2\.(\d+))?", text)
        imports = [s for s in symbols if s[1] == "UND" and s[0] == "GLOBAL"]
        assert max(int(minor) for *_, minor in imports if minor) <= 28
        # With a version, the loader would look for these in libc, which has had them since 2.34.
        assert {name for _, _, name, minor in imports if not minor} == {
            "dladdr",
            "dlopen",
            "dlvsym",
        }
        if library == preload(arch):
            assert [name for _, _, name, _ in imports if re.search(NOT_FOR_GUESTS, name)] == []
            time64 = ["__ioctl_time64", "__fcntl_time64"] if arch == "armhf" else []
            assert {name for _, place, name, _ in symbols if place != "UND"} == {
                *HOOKS.split(),
                *time64,
            }
