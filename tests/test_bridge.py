"""`rkre run --device` on the virtual rocket. kernel_suite.py has the real one."""

import os
import sys

import numpy as np
import pytest
from support import RKRE, ROOT, RUNTIME, SHARED, needs_runtime, needs_shared, read_lines, rkre

ROCKET = ("--driver", "rocket", "--strict-cache")
BRIDGE = (RKRE, "run", "--device", "/dev/accel/accel0")
POOL = ("--op", "maxpool", "--input", "32x20x20", "--kernel", "2x2", "--stride", "2x2")


def bridged(*command, below=("run", "--fail-on-fault"), options=(), **more):
    return rkre(*below, *ROCKET, "--", *BRIDGE, *options, "--", *command, **more)


def events(path, name):
    return [line for line in read_lines(path) if line.get("event") == name]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    program = tmp_path_factory.mktemp("bridge") / "job.jsonl"
    rkre("synth", "--dtype", "int8", "-m", 4, "-k", 32, "-n", 32, "-o", program)
    environment = os.environ | {"PROGRAM": str(program)}

    def run(name, *arguments, **more):
        script = ROOT / "tests" / ("bridge_cases.py" if "bridged" in name else "driver_cases.py")
        return bridged(sys.executable, script, name, *arguments, env=environment, **more).stderr

    return run


@pytest.mark.parametrize(
    "case",
    ["jobs", "bridged_lifetime", "sparse", "missing_syncs yes", "identity rk3588 0x46495245"],
)
def test_a_client_of_rknpu_notices_nothing(client, case):
    assert "refused" not in client(*case.split())


def test_a_heap_buffer_is_shared_and_a_strangers_is_refused(client):
    errors = client("bridged_heap")
    assert "another device's dma-buf" in errors and "cannot move a buffer out of 0" in errors


def test_a_hang_is_a_timeout_and_the_next_job_runs(client):
    assert "submit 0 hung on /dev/accel/accel0" in client("bridged_hang", below=["run"])


def test_a_task_that_is_pinned_to_a_core_runs_on_the_one_that_rocket_picks(client):
    client("pinned")


def test_cores_that_wait_for_each_other_are_refused(client):
    assert "2 cores wait for each other" in client("partners")


def test_each_domain_is_a_file_and_no_operand_is_copied(client, tmp_path):
    client("jobs", below=("trace", "--virtual", "-o", tmp_path / "below"))
    buffers, submits = (events(tmp_path / "below", name) for name in ("buffer", "submit"))
    (domain,) = {submit["domain"] for submit in submits}
    # The client's five pages, the spare one at address 0, and the rewritten words.
    sizes = sorted(buffer["size"] for buffer in buffers if buffer.get("domain") == domain)
    assert domain and sizes == [4096] * 6 + [65536]


def test_a_job_of_several_kicks_is_cut_only_where_its_registers_are_restored(client, tmp_path):
    client("long_chain", 4097, below=("trace", "--virtual", "-o", tmp_path / "below"))
    counts = [submit["tasks"] for submit in events(tmp_path / "below", "submit")]
    assert sum(counts) == 4097 and len(set(counts[:-1])) == 1


@pytest.mark.parametrize(
    "shape",
    [
        "--dtype int8 -m 96 -k 64 -n 96 --cores 3",
        "--dtype int8 -m 300 -k 10240 -n 32",
        "-m 33 -k 96 -n 40 --activation silu",
    ],
)
def test_generated_programs_give_the_cpus_result(shape):
    bridged(RKRE, "synth", *shape.split(), "--check", "--device", "auto")


@pytest.mark.parametrize(
    ("version", "elsewhere"), [((), True), (("--driver-version", "1.5"), False)]
)
def test_pooling_runs_on_the_software_npu_unless_rocket_can_wait_for_it(version, elsewhere):
    below = ("run", "--fail-on-fault", *version)
    done = bridged(RKRE, "synth", *POOL, "--check", "--device", "auto", below=below)
    assert ("1 pooling task ran on the software NPU" in done.stderr) == elsewhere


def test_lint_sees_the_programs_own_jobs(client, tmp_path):
    options = ("--lint", "--log", tmp_path / "log")
    client("bridged_hang", below=["run"], options=options)
    *findings, verdict = read_lines(tmp_path / "log")
    assert any("rule" in finding for finding in findings) and verdict["oracle"] == "model"


@pytest.mark.parametrize(
    ("below", "words", "cause"),
    [
        ((), ("--device", "auto"), "is not a node of rocket"),
        (ROCKET, ("--device", "/dev/accel/accel7"), "accel7: cannot open"),
        (ROCKET, ("--device", "auto", "--no-compute"), "--no-compute is for the virtual NPU"),
        (ROCKET, ("--device", "auto", "--soc", "rk3568"), "this is an RK3588"),
    ],
)
def test_what_cannot_be_bridged(below, words, cause):
    assert cause in rkre("run", *below, "--", RKRE, "run", *words, "--", "true", status=2).stderr


@needs_runtime
@pytest.mark.parametrize("dtype", ["fp16", "int8"])
def test_the_vendors_runtime_multiplies(dtype, tmp_path):
    shape = ("--dtype", dtype, "-m", 64, "-k", 256, "-n", 64, "--check", "-o", tmp_path / "out")
    done = bridged(RKRE, "probe", "--runtime", RUNTIME, "--device", "auto", *shape)
    assert "4096 of 4096 results match" in done.stdout


@needs_runtime
@needs_shared
@pytest.mark.parametrize("cores", [(), ("--core-mask", 2)], ids=["any core", "pinned"])
def test_mobilenet_gives_the_same_outputs(tmp_path, cores):
    model = SHARED / "networks/dog-qiuqiu+simple-rknn2/mobilenetv2_3588.rknn"
    probe = ("probe", "--runtime", RUNTIME, "--model", model, *cores, "--tensors")
    rkre(*probe, tmp_path / "plain")
    bridged(RKRE, *probe, tmp_path / "bridged", "--device", "auto")
    plain, ours = (np.load(tmp_path / name / "output0.npy") for name in ("plain", "bridged"))
    assert np.array_equal(plain, ours) and len(np.unique(plain)) > 10
