"""The recorder at the scale of a language model, and at the moment its program dies."""

import os
import random
import shutil
import signal
import subprocess
import time
from collections import defaultdict

import pytest
from recording import ARCHITECTURES, NATIVE, Recording, gemm_words
from support import BUILD, RKRE, ROOT, rkre, rkre_json

SUBMIT = 0xC0686441
FULL = bool(os.environ.get("RKRE_FULL"))


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    return gemm_words(tmp_path_factory.mktemp("words"))


def read_log(path):
    """Calls and jobs, by process and then by thread."""
    logs = {kind: defaultdict(lambda: defaultdict(list)) for kind in ("call", "job")}
    for line in path.read_text().split("\n")[:-1]:
        kind, pid, tid, *rest = line.split()
        if kind == "call":
            entry = (int(rest[0]), int(rest[1]), rest[2], rest[3], int(rest[4]))
        else:
            entry = tuple(map(bytes.fromhex, rest))
        logs[kind][int(pid)][int(tid)].append(entry)
    return logs["call"], logs["job"]


def calls_by_thread(capture):
    threads = defaultdict(list)
    for thread, *call in capture.calls():
        threads[thread].append(tuple(call))
    return threads


def check_against_log(folder):
    calls, jobs = read_log(folder / "log")
    parent = Recording(folder / "out")
    (child,) = set(calls) - {parent.header["pid"]}
    for capture in parent, Recording(folder / f"out.{child}"):
        pid = capture.header["pid"]
        assert capture.events[-1] == {"event": "end"}
        assert set(capture.omitted()) <= {"unsynced"}
        assert calls_by_thread(capture) == calls[pid]
        recorded = defaultdict(list)
        for job in capture.jobs():
            recorded[job["submit"]["tid"]].append((job["words"], job["a"], job["b"], job["c"]))
        assert recorded == jobs[pid]
    assert len(parent.of("buffer")) == len(parent.of("free")) == 4416
    assert len(parent.of("submit")) == len(parent.of("outputs")) == 2028
    return parent


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_event_of_a_prefill_is_accounted_for(arch, words, tmp_path):
    client = BUILD / "tests" / arch / "recorder_stress"
    if not client.exists() or not (arch == NATIVE or shutil.which("qemu-arm")):
        pytest.skip(f"no cross compiler or qemu for {arch}")
    out = tmp_path / "out"
    rkre("trace", "--virtual", "--strict-cache", "-o", out, "--", client, words, tmp_path / "log")
    capture = check_against_log(tmp_path)
    assert (max(b["size"] for b in capture.of("buffer")) > 3.7 * 2**30) == (arch != "armhf")
    assert len(capture.side) < 64 << 20

    (summary,) = rkre_json("dump", "--summary", out)
    assert summary["submits"] == summary["tasks"] == 2028 and min(summary["tasks_per_core"]) > 400
    assert [entry["domain"] for entry in summary["domains"]] == [0, 1, 2, 3, 4]
    assert summary["handles"]["peak"] > 1000 and summary["fds"]["peak"] > 1000
    assert (summary["handles"]["end"], summary["fds"]["end"], summary["leaked_bytes"]) == (0, 3, 0)
    assert (
        summary["ioctls"] == len(list(capture.calls())) == len(rkre_json("dump", "--ioctls", out))
    )


@pytest.mark.parametrize("sanitizer", ["address,undefined", "thread"])
def test_the_prefill_is_clean_under_a_sanitizer(sanitizer, words, tmp_path):
    build = BUILD / sanitizer.split(",")[0]
    flags = f"-O1 -g -fsanitize={sanitizer} -fno-sanitize-recover=all"
    recorder = build / "lib" / "rkre" / NATIVE / "librkre-trace.so"
    client = build / "tests" / NATIVE / "recorder_stress"
    # Relative, or the dependency files that ccache writes would not name make's targets.
    folder, *targets = (os.path.relpath(path, ROOT) for path in (build, recorder, client))
    make = ["make", "-C", ROOT, f"BUILD={folder}", f"GUEST_CFLAGS={flags}", *targets]
    subprocess.run(make, check=True, capture_output=True)
    shutil.copy(BUILD / "lib" / "rkre" / NATIVE / "librkre-virtual.so", recorder.parent)
    environment = os.environ | {
        "RKRE_LIBDIR": str(recorder.parent.parent),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        # gcc's symbolizer calls mmap, and so the recorder, before the sanitizer is ready.
        "TSAN_OPTIONS": "halt_on_error=1 symbolize=0",
    }
    # These sanitizers cannot map their shadow under the wide address randomization of new kernels.
    command = ["setarch", "-R", RKRE, "trace", "--virtual", "-o", tmp_path / "out", "--"]
    command += [client, words, tmp_path / "log"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0
    assert done.stderr == f"rkre: 1 more process used the NPU; see {tmp_path}/out.PID\n"
    check_against_log(tmp_path)


def kill_at_random(command, log, delay):
    """Kills the traced process `delay` after its first call, and its child with it."""
    tracer = subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True)
    try:
        while not (log.exists() and log.stat().st_size):
            assert tracer.poll() is None
            time.sleep(0.001)
        time.sleep(delay)
        with log.open() as lines:
            os.kill(int(lines.readline().split()[1]), signal.SIGKILL)
        return tracer.wait(60)
    finally:
        try:
            os.killpg(tracer.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass


def test_a_kill_at_any_moment_keeps_every_submit(words, tmp_path):
    client, rng, submits = BUILD / "tests" / NATIVE / "recorder_stress", random.Random(1), 0
    for attempt in range(200 if FULL else 25):
        folder = tmp_path / str(attempt)
        folder.mkdir()
        out, log = folder / "out", folder / "log"
        command = [RKRE, "trace", "--virtual", "-o", out, "--", client, words, log]
        assert kill_at_random(command, log, rng.uniform(0, 0.15)) == 128 + signal.SIGKILL

        done = rkre("dump", "--brief", out)
        assert "stops short" in done.stderr
        capture = Recording(out)
        recorded = calls_by_thread(capture)
        for thread, logged in read_log(log)[0][capture.header["pid"]].items():
            assert recorded[thread][: len(logged)] == logged
            submits += sum(call[1] == SUBMIT for call in logged)
        assert all(job["a"] and job["b"] for job in capture.jobs() if "words" in job)
        shutil.rmtree(folder)
    assert submits > 0
