"""The virtual driver, as its clients see it. The clients are in driver_cases.py."""

import ctypes.util
import os
import resource
import sys

import pytest
from support import PUBLIC, ROOT, needs_shared, rkre

pytestmark = pytest.mark.skipif(sys.maxsize < 2**32, reason="the clients use 64-bit layouts")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a client, and gives the lines that rkre printed, but for its verdict."""
    folder = tmp_path_factory.mktemp("driver")

    def run_case(options, *case, soc="rk3588", status=0, **more):
        program = folder / f"{soc}.jsonl"
        if case[0] != "identity" and not program.exists():
            shape = ("--dtype", "int8", "-m", 4, "-k", 32, "-n", 32)
            rkre("synth", "--soc", soc, *shape, "-o", program)
        client = (sys.executable, ROOT / "tests/driver_cases.py", *case)
        env = os.environ | {"PROGRAM": str(program)}
        done = rkre("run", "--soc", soc, *options.split(), *client, env=env, status=status, **more)
        lines = done.stderr.splitlines() + done.stdout.splitlines()
        return [line for line in lines if "; oracle: model" not in line]

    return run_case


def assert_lines(lines, *parts):
    assert len(lines) == len(parts), lines
    for line, part in zip(lines, parts, strict=True):
        assert part in line


@pytest.mark.parametrize(
    ("soc", "version"), [("rk3588", 0x46495245), ("rk3576", 0x46495247), ("rk3568", 0)]
)
def test_identity(run, soc, version):
    assert run("", "identity", soc, version, soc=soc) == []


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("memory", ""),
        ("lifetime", ""),
        ("sharing", "--strict-cache"),
        ("jobs", "--strict-cache --fences"),
        ("revisions", "--driver-version 0.8.3 --fences"),
        ("not_computed", "--no-compute"),
        ("sparse", "--strict-cache"),
        ("guard", ""),
    ],
)
def test_sound_client(run, case, options):
    assert run(f"--fail-on-fault {options}", case) == []


def test_single_core_soc_takes_its_range_from_the_header(run):
    assert_lines(run("", "one_core", soc="rk3568"), "core_mask 0x2 names a core that the RK3566/8")


def test_threads_processes_and_thousands_of_buffers(run):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 4096:
        pytest.skip("the limit on descriptors is too low")
    usual_limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))  # noqa: E731
    assert run("", "crowd", preexec_fn=usual_limit) == []


@pytest.mark.skipif(not ctypes.util.find_library("drm"), reason="libdrm is absent")
def test_libdrm_finds_the_device(run):
    assert run("", "libdrm_finds_it") == []


@needs_shared
@pytest.mark.parametrize(
    ("log", "options", "calls"),
    [
        ("rknn_init_mobilenet.log", "", 33),
        # Another program held the board's five highest pages.
        ("rknn_reverse_engineering.log", "--skip-pages 5", 18),
    ],
)
def test_answers_are_a_boards(run, log, options, calls):
    assert run(f"--no-compute {options}", "board_log", PUBLIC / "liej6799+rk3588" / log) == [
        str(calls)
    ]


def test_dma_heap_build(run):
    assert_lines(run("--dma-heap --strict-cache", "misc_node"), "refused MEM_DESTROY: obj_addr")


def test_each_refusal_says_why(run):
    assert_lines(
        run("--fail-on-fault --fences", "refusals", status=1),
        "refused MEM_SYNC: obj_addr 0xffff",
        "task_number is 0",
        "lack the PC bit",
        "core_mask 0x8 names a core",
        "core_mask 0x5 never starts",
        "no IOMMU domain 16",
        "task_obj_addr is 0",
        "is no live buffer",
        "without KERNEL_MAPPING",
        "slot is empty",
        "tasks 100 to 102 lie outside a task buffer of 102",
        "the virtual NPU takes 1048576 for a core",
        "fence_fd 0 is no fence",
    )


def test_a_hang_ends_at_once_with_its_reason(run):
    assert_lines(
        run("", "hangs", timeout=5),
        "submit 0 would hang (model) at task 0 on core 0: ",
        "submit 1 would hang (model) at task 1 on core 0: ",
        "waits for int_mask 0xc00",
        "a timeout of 0",
    )


def test_rocket(run):
    assert_lines(
        run("--driver rocket --strict-cache", "rocket"),
        "handle 99 is no buffer",
        "regcmd_count 0",
        "lists handle 2 twice",
        "cannot be read",
        "would hang (model)",
    )


def test_patched_rocket(run):
    assert_lines(
        run("--driver rocket --driver-version 1.5 --strict-cache", "patched_rocket"),
        "job flags 0x8",
        "the driver waits for int_mask 0xc00",
    )
    assert run("--driver rocket --driver-version 1.1 --fail-on-fault", "batched") == []


def test_only_a_strict_cache_shows_a_missing_sync(run):
    assert run("--lint", "missing_syncs", "no") == []
    assert run("--strict-cache", "missing_syncs", "yes") == []
    found = run("--strict-cache --lint", "missing_syncs", "yes")
    assert any("missing-sync" in line and "submit 0" in line for line in found), found


def test_lint_sees_an_overrun_that_the_npu_does_not(run):
    assert run("--fail-on-fault", "overrun") == []
    assert run("--lint", "overrun") == run("--lint --fail-on-fault", "overrun", status=1)
    assert "DPU_DST_BASE_ADDR" in run("--lint --no-compute", "overrun")[0]
    assert run("--lint --strict-cache --fail-on-fault --fences", "jobs") == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_only_its_own_user_reaches_the_device(run):
    assert run("", "other_user") == []
