"""rkre against real kernel drivers, under `rkre vm`. `make test-kernel` runs this; `make test` does
not. The drivers are the judges here, and the NPU behind them is still the model."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from recording import gemm_words
from support import BUILD, RUNTIME, SHARED, needs_runtime, needs_shared, read_lines, rkre

KERNEL = Path(os.environ["RKRE_KERNEL"])
ARM = BUILD / "arm64"
SYNTH = "rkre synth --dtype int8 -m 96 -k 64 -n 96 --check --device auto"
BRIDGE = "rkre run --device /dev/accel/accel0 --"
ETIMEDOUT = 110


@dataclass
class Machine:
    image: Path
    module: Path
    options: tuple = ()

    @property
    def kind(self):
        text = self.module.read_bytes()
        kinds = {b"rkopnu": "rkopnu", b"rk-dma-heap-cma": "dma-heap", b"rk3588-rknpu": "rknpu"}
        return next((kind for mark, kind in kinds.items() if mark in text), "rocket")

    def __str__(self):
        return self.kind + "".join(self.options)

    def run(self, script, *options, **more):
        """Runs a shell script in the working folder, where `rkre` is the arm64 build."""
        path = f"{ARM}:{ARM}/tests/tools:{BUILD}/tests/aarch64:{os.environ['PATH']}"
        return rkre(
            *("vm", "--kernel", self.image, "--module", self.module, "--console", "console"),
            *("--sysroot", ARM / "sysroot", "--sysroot", KERNEL / "busybox", "--timeout", 3000),
            *(*self.options, *options, "--", "sh", "-ec", script),
            env=os.environ | {"PATH": path, "RKRE_LIBDIR": str(BUILD / "lib/rkre")},
            timeout=3100,
            **{"input": ""} | more,
        )


def machines():
    yield Machine(KERNEL / "Image", KERNEL / "rocket.ko")
    for pair in os.environ.get("RKRE_MODULES", "").split():
        machine = Machine(*(Path(part).resolve() for part in pair.split(":")))
        yield machine
        if machine.kind in ("rknpu", "dma-heap"):
            yield Machine(machine.image, machine.module, ("--no-iommu",))


MACHINES = list(machines())
ROCKET = MACHINES[0]
on_each = pytest.mark.parametrize("machine", MACHINES, ids=str)


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def events(path, name):
    return [line for line in read_lines(path) if line.get("event") == name]


@on_each
def test_the_virtual_driver_gives_the_same_answers(machine, tmp_path):
    if machine.kind == "rkopnu":
        pytest.skip("the virtual rkopnu copies only what changes results")
    words = gemm_words(tmp_path)
    real = machine.run(f"driver_script {words}").stdout
    options = {"rocket": ["--driver", "rocket"], "dma-heap": ["--dma-heap"]}.get(machine.kind, [])
    options += ["--fences"] * ("with a fence: ok" in real) + ["--gki"] * ("domain 16: ok" in real)
    script = BUILD / "tests/aarch64/driver_script"
    virtual = rkre("run", *options, *machine.options, "--", script, words).stdout
    assert real.splitlines() == virtual.splitlines() and real.endswith("product 64\n")


@on_each
def test_selftest_agrees(machine):
    machine.run("rkre selftest --device auto -o results", "--fail-on-fault")
    heading, *results = read_lines("results")
    assert heading["oracle"] == "model"
    assert len(results) >= 128 and {result["verdict"] for result in results} == {"agree"}


@on_each
def test_a_trace_and_the_registers_both_replay_bit_for_bit(machine):
    script = f"""unset RKRE_VIRTUAL
        rkre trace -o traced -- {SYNTH} --cores 3
        rkre replay traced --device auto"""
    done = machine.run(script, "--lint", "--fail-on-fault", "-o", "kicked")
    assert "bit for bit" in done.stdout and "silicon" not in done.stdout
    for capture in "traced", "kicked":
        assert read_lines(capture)[0]["device"] == "virtual"
        assert "bit for bit" in rkre("replay", capture).stdout


@on_each
def test_a_hang_is_recorded_as_one_and_the_driver_recovers(machine):
    machine.run(f"! rkre trace -o hung -- {SYNTH}; {SYNTH}", "--hang", 0, "--fail-on-fault")
    assert [done.get("errno") for done in events("hung", "done")] == [ETIMEDOUT]
    assert events("hung", "outputs") == []


@on_each
def test_slow_jobs_in_a_queue_are_no_hangs(machine):
    """Four threads, and then eight processes, whose jobs wait for longer than rocket's limit."""
    script = "kernel_jobs 4 3"
    if machine.kind != "rkopnu":
        script += """
            for n in 1 2 3 4 5 6 7 8; do rkre trace -o $n -- kernel_jobs 1 2 & done; wait"""
    lines = machine.run(script, "--kick-time", 250).stdout.splitlines()
    assert lines == ["12 of 12 right (model)"] + ["2 of 2 right (model)"] * 8 * ("for" in script)
    assert not any(done.get("errno") for path in Path().glob("?") for done in events(path, "done"))


def test_a_chain_that_takes_longer_than_rockets_limit_runs_in_pieces():
    shape = "--dtype int8 --layout normal -m 1200 -k 10240 -n 32"
    ROCKET.run(f"rkre synth {shape} --check --device auto", "--fail-on-fault", "--kick-time", 1)


@needs_runtime
def test_the_vendors_runtime_multiplies_through_the_bridge():
    probe = f"rkre probe --runtime {RUNTIME} --device auto -m 64 -k 256 -n 64 --check -o /tmp/out"
    done = ROCKET.run(f"{BRIDGE} {probe} --dtype int8; {BRIDGE} {probe}", "--fail-on-fault")
    assert done.stdout.count("4096 of 4096 results match") == 2


@needs_runtime
@needs_shared
@pytest.mark.parametrize(
    "model", ["dog-qiuqiu+simple-rknn2/mobilenetv2_3588.rknn", "J094+yolov5_rk3588/best.rknn"]
)
def test_a_network_gives_the_same_outputs_through_the_bridge(model):
    probe = f"probe --runtime {RUNTIME} --model {SHARED / 'networks' / model}"
    rkre(*probe.split(), "--tensors", "plain")
    ROCKET.run(f"{BRIDGE} rkre {probe} --device auto --tensors bridged", "--fail-on-fault")
    outputs = sorted(Path("plain").glob("output*"))
    assert outputs and all(
        o.read_bytes() == ("bridged" / Path(o.name)).read_bytes() for o in outputs
    )


def test_the_bridge_runs_the_jobs_of_three_domains_at_once():
    ROCKET.run(f"{BRIDGE} kernel_jobs 3 4 apart", "--kick-time", 200, "-o", "kicked")
    ends = [(done["time"], done["core_mask"]) for done in events("kicked", "done")]
    assert len(ends) == 12 and {mask for _, mask in ends} == {1, 2, 4}
    assert ends[-1][0] - ends[0][0] < 11 * 200e6


def test_the_bridge_reports_a_hang_and_shares_its_buffers(tmp_path):
    words = gemm_words(tmp_path)
    bridged = ROCKET.run(f"{BRIDGE} driver_script {words}").stdout
    virtual = rkre("run", "--fences", "--", BUILD / "tests/aarch64/driver_script", words).stdout
    assert bridged.splitlines() == virtual.splitlines()


def test_streams_status_and_the_working_folder():
    done = ROCKET.run("cat > kept; echo out; echo err >&2; exit 7", input="in\n", status=7)
    assert (done.stdout, done.stderr, Path("kept").read_text()) == ("out\n", "err\n", "in\n")


def test_a_panic_ends_the_machine_with_the_last_lines():
    errors = ROCKET.run("echo c > /proc/sysrq-trigger", status=2).stderr.splitlines()
    assert "Kernel panic" in errors[-1] and any("Call trace" in line for line in errors)


def test_a_timeout_ends_the_machine():
    assert "see --timeout" in ROCKET.run("sleep 999", "--timeout", 3, status=2).stderr
