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
LONG_CHAIN = "--dtype int8 -m 300 -k 10240 -n 32"
SCRIPT = BUILD / "tests/aarch64/driver_script"
MOBILENET = SHARED / "networks/dog-qiuqiu+simple-rknn2/mobilenetv2_3588.rknn"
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

    def run(self, folder, script, *options, **more):
        """Runs a shell script in a folder, where `rkre` is the arm64 build."""
        path = f"{ARM}:{ARM}/tests/tools:{BUILD}/tests/aarch64:{os.environ['PATH']}"
        return rkre(
            *("vm", "--kernel", self.image, "--module", self.module, "--console", "console"),
            *("--sysroot", ARM / "sysroot", "--sysroot", KERNEL / "busybox", "--timeout", 3000),
            *(*self.options, *options, "--", "sh", "-ec", script),
            env=os.environ | {"PATH": path, "RKRE_LIBDIR": str(BUILD / "lib/rkre")},
            cwd=folder,
            timeout=3100,
            **{"input": ""} | more,
        )

    def run_steps(self, folder, steps, *options):
        """Booting is slow, so the scripts of several tests share a boot."""
        script = "set +e\n" + "".join(
            f"(set -e; {step}) > {name}.out 2>&1; echo $? > {name}.status\n"
            for name, step in steps.items()
        )
        self.run(folder, script, "--log", "log", *options)
        return Boot(self, folder)


@dataclass
class Boot:
    machine: Machine
    folder: Path

    def output(self, step):
        text = (self.folder / f"{step}.out").read_text()
        assert (self.folder / f"{step}.status").read_text() == "0\n", text
        return text

    def events(self, capture, name):
        return [line for line in read_lines(self.folder / capture) if line.get("event") == name]

    def complaints(self):
        """The kind of each fault and finding that the registers showed."""
        lines = read_lines(self.folder / "log")
        found = [line for line in lines if line.get("kind") in ("fault", "finding")]
        return [line["rule"] for line in found for _ in range(line["count"])]


def machines():
    yield Machine(KERNEL / "Image", KERNEL / "rocket.ko")
    for pair in os.environ.get("RKRE_MODULES", "").split():
        machine = Machine(*(Path(part).resolve() for part in pair.split(":")))
        yield machine
        if machine.kind in ("rknpu", "dma-heap"):
            yield Machine(machine.image, machine.module, ("--no-iommu",))


MACHINES = list(machines())
ROCKET = MACHINES[0]


@pytest.fixture(scope="module", params=MACHINES, ids=str)
def machine(request):
    return request.param


@pytest.fixture(scope="module")
def quick(machine, tmp_path_factory):
    """A machine whose first kick hangs, and whose others take no time."""
    folder = tmp_path_factory.mktemp(f"quick-{machine}-")
    steps = {
        "hang": f"! rkre trace -o hung -- {SYNTH} || exit; {SYNTH}",
        "selftest": "rkre selftest --device auto -o results",
    }
    # The virtual rkopnu copies only what changes results.
    if machine.kind != "rkopnu":
        steps["script"] = f"driver_script {gemm_words(folder)}"
    return machine.run_steps(folder, steps, "--hang", 0, "--slow-clock", 8)


@pytest.fixture(scope="module")
def slow(machine, tmp_path_factory):
    """A machine whose kicks take half of rocket's limit, and are linted and recorded."""
    steps = {
        "trace": f"""unset RKRE_VIRTUAL; rkre trace -o traced -- {SYNTH} --cores 3
            rkre replay traced --device auto""",
        "threads": "kernel_jobs 4 3",
    }
    if machine.kind == "rocket":
        steps["crowd"] = "for n in $(seq 8); do rkre trace -o $n -- kernel_jobs 1 2 & done; wait"
    options = ("--kick-time", 250, "--lint", "-o", "kicked")
    return machine.run_steps(tmp_path_factory.mktemp(f"slow-{machine}-"), steps, *options)


def test_a_hang_is_recorded_as_one_and_the_driver_recovers(quick):
    quick.output("hang")
    assert [done.get("errno") for done in quick.events("hung", "done")] == [ETIMEDOUT]
    assert quick.events("hung", "outputs") == []


def test_selftest_agrees(machine, quick):
    quick.output("selftest")
    heading, *results = read_lines(quick.folder / "results")
    assert heading["oracle"] == "model"
    if machine.kind == "rocket":  # which cannot wait for the PPU
        results = [result for result in results if "pool" not in result["case"]]
    assert len(results) >= 128 and {result["verdict"] for result in results} == {"agree"}


def test_the_virtual_driver_gives_the_same_answers(machine, quick):
    if machine.kind == "rkopnu":
        pytest.skip("the virtual rkopnu copies only what changes results")
    real = quick.output("script")
    options = {"rocket": ["--driver", "rocket"], "dma-heap": ["--dma-heap"]}.get(machine.kind, [])
    options += ["--fences"] * ("with a fence: ok" in real) + ["--gki"] * (
        real.count("action 25: ok") == 3
    )
    options += ["--iommu"] * (machine.kind == "dma-heap" and not machine.options)
    script = (SCRIPT, quick.folder / "gemm.words")
    virtual = rkre("run", *options, *machine.options, "--", *script).stdout
    if machine.kind == "rocket" and os.geteuid() != 0:  # as the machine's programs are root
        real = real.replace("name: ok", "name: Permission denied")
    assert real.splitlines() == virtual.splitlines() and real.endswith("product 64\n")


def test_the_driver_uses_the_registers_rightly(machine, quick, slow):
    """The one fault is the script's job, which is made to hang."""
    assert quick.complaints() == ["hang"] * (machine.kind != "rkopnu")
    assert slow.complaints() == []


def test_a_trace_and_the_registers_both_replay_bit_for_bit(slow):
    text = slow.output("trace")
    assert "bit for bit" in text and "silicon" not in text
    for capture in slow.folder / "traced", slow.folder / "kicked":
        assert read_lines(capture)[0]["device"] == "virtual"
        assert "bit for bit" in rkre("replay", capture).stdout


def test_slow_jobs_in_a_queue_are_no_hangs(slow):
    """Four threads, and then eight processes, whose jobs wait for longer than rocket's limit."""
    assert slow.output("threads") == "12 of 12 right (model)\n"
    if slow.machine.kind != "rocket":
        return
    assert slow.output("crowd").count("2 of 2 right (model)") == 8
    ends = [done.get("errno") for n in range(1, 9) for done in slow.events(str(n), "done")]
    assert ends == [None] * 16


@pytest.fixture(scope="module")
def rocket(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rocket")
    check = "--check --device auto"
    probe = f"{BRIDGE} rkre probe --runtime {RUNTIME} --device auto"
    steps = {
        "chain": f"rkre trace -o pieces --keep words -- rkre synth {LONG_CHAIN} {check}",
        "pool": f"{BRIDGE} rkre synth --op maxpool --input 32x20x20 --kernel 2x2 {check}",
        "script": f"{BRIDGE} driver_script {gemm_words(folder)}",
    }
    for dtype in ("fp16", "int8") if RUNTIME else ():
        steps[dtype] = f"{probe} --dtype {dtype} -m 64 -k 256 -n 64 --check -o /tmp/{dtype}"
    if RUNTIME and MOBILENET.exists():
        steps["network"] = f"{probe} --model {MOBILENET} --tensors bridged"
    return ROCKET.run_steps(folder, steps, "--slow-clock", 8)


def test_a_long_chain_runs_in_pieces(rocket):
    rocket.output("chain")
    assert len(rocket.events("pieces", "submit")) > 1


def test_the_bridge_pools_where_rocket_cannot(rocket):
    assert "ran on the software NPU" in rocket.output("pool")


def test_the_bridge_answers_as_rknpu_does(rocket):
    bridged = [line for line in rocket.output("script").splitlines() if line[:5] != "rkre:"]
    virtual = rkre("run", "--fences", "--", SCRIPT, rocket.folder / "gemm.words").stdout
    assert bridged == virtual.splitlines() and rocket.complaints() == ["hang"]


@needs_runtime
@pytest.mark.parametrize("dtype", ["fp16", "int8"])
def test_the_vendors_runtime_multiplies_through_the_bridge(rocket, dtype):
    assert "4096 of 4096 results match" in rocket.output(dtype)


@needs_runtime
@needs_shared
def test_a_network_gives_the_same_outputs_through_the_bridge(rocket, tmp_path):
    rocket.output("network")
    rkre("probe", "--runtime", RUNTIME, "--model", MOBILENET, "--tensors", tmp_path)
    ours, plain = (folder / "output0.npy" for folder in (rocket.folder / "bridged", tmp_path))
    assert ours.read_bytes() == plain.read_bytes()


def test_the_bridge_spreads_three_domains_over_the_cores_and_streams_pass(tmp_path):
    script = f"{BRIDGE} kernel_jobs 3 4 apart; cat > kept; echo err >&2; exit 7"
    done = ROCKET.run(tmp_path, script, "--kick-time", 400, "-o", "kicked", input="in\n", status=7)
    assert (done.stdout, (tmp_path / "kept").read_text()) == ("12 of 12 right (model)\n", "in\n")
    assert done.stderr.startswith("err\n")
    ends = Boot(ROCKET, tmp_path).events("kicked", "done")
    assert len(ends) == 12 and {end["core_mask"] for end in ends} == {1, 2, 4}
    # Three end within the time of one kick only if they ran at once.
    assert min(last["t"] - first["t"] for first, last in zip(ends, ends[2:], strict=False)) < 400e6


def test_a_panic_ends_the_machine_with_the_last_lines(tmp_path):
    errors = ROCKET.run(tmp_path, "echo c > /proc/sysrq-trigger", status=2).stderr.splitlines()
    assert "Kernel panic" in errors[-1] and any("Call trace" in line for line in errors)


def test_a_timeout_ends_the_machine(tmp_path):
    assert "see --timeout" in ROCKET.run(tmp_path, "sleep 999", "--timeout", 3, status=2).stderr
