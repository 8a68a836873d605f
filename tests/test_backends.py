"""The back ends and the recorder, where real drivers are known to differ from each other."""

import os
import sys

import pytest
from support import RKRE, ROOT, read_lines, rkre, write_lines

SMALL = ("--dtype", "int8", "-m", 4, "-k", 32, "-n", 32)
ROCKET = ("--driver", "rocket", "--strict-cache")


def events(path, name):
    return [line for line in read_lines(path) if line.get("event") == name]


def synth_on(options, *shape, status=0):
    command = (RKRE, "synth", *shape, "--check", "--device", "auto")
    return rkre("run", "--fail-on-fault", *options, "--", *command, status=status)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    path = tmp_path_factory.mktemp("backends") / "job.jsonl"
    rkre("synth", *SMALL, "--check", "-o", path)
    return path


def client(job, *case):
    command = (sys.executable, ROOT / "tests/driver_cases.py", *case)
    return command, {"env": os.environ | {"PROGRAM": str(job)}}


def test_dev_rknpu_has_no_scattered_pages(job):
    command, more = client(job, "scattered")
    assert "no NON_CONTIGUOUS" in rkre("run", "--dma-heap", *command, **more).stderr
    synth_on(["--dma-heap"], *SMALL)


def test_dev_rknpu_puts_a_buffer_in_the_attached_domain(job, tmp_path):
    command, more = client(job, "misc_domain")
    heap = ("--virtual", "--dma-heap", "--iommu", "--fail-on-fault")
    rkre("trace", *heap, "-o", tmp_path / "out", "--", *command, **more)
    assert {buffer.get("domain", 0) for buffer in events(tmp_path / "out", "buffer")} == {0}
    assert "bit for bit" in rkre("replay", tmp_path / "out").stdout


def test_fences_are_off_as_in_the_kernels_configuration(job):
    command, more = client(job, "jobs")
    assert "CONFIG_ROCKCHIP_RKNPU_FENCE" in rkre("run", *command, status=1, **more).stderr


@pytest.mark.parametrize("build", ["--no-iommu", "--gki"])
def test_a_capture_in_domain_1_replays_where_there_is_only_0(job, tmp_path, build):
    lines = read_lines(job)
    moved = [
        line | {"domain": 1} if line.get("event") in ("buffer", "submit") else line
        for line in lines
    ]
    write_lines(tmp_path / "job.jsonl", moved)
    (tmp_path / "job.jsonl.data").write_bytes(job.with_suffix(".jsonl.data").read_bytes())
    replay = (RKRE, "replay", tmp_path / "job.jsonl", "--device", "auto")
    done = rkre("trace", "--virtual", build, "-o", tmp_path / "out", "--", *replay)
    assert "bit for bit" in done.stdout
    assert [s.get("domain", 0) for s in events(tmp_path / "out", "submit")] == [0]


def test_a_gki_build_is_recorded_with_the_one_domain_that_it_has(job, tmp_path):
    command, more = client(job, "any_domain")
    rkre("trace", "--virtual", "--gki", "-o", tmp_path / "out", "--", *command, **more)
    assert "bit for bit" in rkre("replay", tmp_path / "out").stdout


def test_a_hung_rocket_job_is_no_success_and_is_recorded_as_hung(job, tmp_path):
    replay = (
        RKRE,
        "replay",
        job,
        "--device",
        "auto",
        "--force",
        "--set",
        "CNA_FEATURE_DATA_ADDR=0xf0000000",
    )
    done = rkre("trace", "--virtual", *ROCKET, "-o", tmp_path / "out", "--", *replay, status=1)
    assert "rocket reset the core" in done.stdout
    assert [event.get("errno") for event in events(tmp_path / "out", "done")] == [110]
    assert events(tmp_path / "out", "outputs") == []


def test_rkopnu_gets_a_job_for_each_core_and_nothing_at_address_0(tmp_path):
    shape = ("--dtype", "int8", "-m", 96, "-k", 64, "-n", 96, "--cores", 3)
    command = (RKRE, "synth", *shape, "--check", "--device", "auto")
    rkre(
        "trace", "--virtual", "--rkopnu", "--fail-on-fault", "-o", tmp_path / "out", "--", *command
    )
    assert read_lines(tmp_path / "out")[0]["driver_version"] == "0.9.8-rkopnu"
    assert [s["core_mask"] for s in events(tmp_path / "out", "submit")] == [1, 2, 4]
    first, *others = events(tmp_path / "out", "buffer")
    assert int(str(first["address"]), 0) == 0 and first["size"] == 4096 and others


def test_what_rkopnu_leaves_out_is_a_fault_and_is_not_recorded_as_run(job, tmp_path):
    command, more = client(job, "two_cores")
    done = rkre("trace", "--virtual", "--rkopnu", "-o", tmp_path / "out", "--", *command, **more)
    assert "only the first core" in done.stderr
    assert [s["core_mask"] for s in events(tmp_path / "out", "submit")] == [1]


def test_an_old_driver_gets_no_more_tasks_than_its_counter_holds(job, tmp_path):
    old = ("--driver-version", "0.9.0")
    command, more = client(job, "long_chain", 4097)
    done = rkre("trace", "--virtual", *old, "-o", tmp_path / "long", "--", *command, **more)
    assert "overflows PC_TASK_CON" in done.stderr
    replay = (RKRE, "replay", tmp_path / "long", "--device", "auto")
    rkre("trace", "--virtual", *old, "--fail-on-fault", "-o", tmp_path / "out", "--", *replay)
    assert [s["tasks"] for s in events(tmp_path / "out", "submit")] == [4095, 2]


def test_a_long_chain_reaches_rocket_as_jobs_that_each_stand_alone(tmp_path):
    shape = ("--dtype", "int8", "--layout", "normal", "-m", 300, "-k", 10240, "-n", 32)
    command = (RKRE, "synth", *shape, "--check", "--device", "auto")
    rkre("trace", "--virtual", *ROCKET, "--fail-on-fault", "-o", tmp_path / "out", "--", *command)
    submits = events(tmp_path / "out", "submit")
    assert len(submits) > 1 and max(s["tasks"] for s in submits) <= 250
    alone = rkre("replay", tmp_path / "out", "--submit", submits[-1]["id"])
    assert "bit for bit" in alone.stdout


def with_tree(names, *command, **more):
    """Runs rkre on a virtual RK3568, which answers version 0, under another device tree."""
    script = 'printf "$1" > "$RKRE_VIRTUAL_ROOT/proc/device-tree/compatible"; shift; exec "$@"'
    return rkre(
        "run", "--soc", "rk3568", "--", "sh", "-c", script, "-", names, RKRE, *command, **more
    )


def test_hardware_version_0_names_no_chip():
    synth = ("synth", "--soc", "rk3568", *SMALL, "--check", "--device", "auto")
    other = with_tree(r"maker,board\0rockchip,rv9999\0", *synth, status=2)
    assert "this is an rv9999, which has no dictionary" in other.stderr
    assert (
        "give --soc"
        in with_tree("", "selftest", "--device", "auto", "-o", "/dev/null", status=2).stderr
    )
    with_tree("", *synth)


def test_an_rk3583_is_tested_on_its_two_cores(tmp_path):
    command = (RKRE, "selftest", "--device", "auto", "-o", tmp_path / "results")
    rkre("run", "--soc", "rk3583", "--fail-on-fault", "--", *command)
    assert {line["verdict"] for line in read_lines(tmp_path / "results")[1:]} == {"agree"}
