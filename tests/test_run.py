"""`rkre run`: starting programs of each architecture, and what they start in turn."""

import os
import shutil
import signal
import subprocess

import pytest
from support import BUILD, RKRE, rkre, rkre_error

VISITORS = sorted(BUILD.glob("tests/*/visitor"))
each_visitor = pytest.mark.parametrize("visitor", VISITORS, ids=lambda path: path.parent.name)


def assert_visits(count, *command):
    done = rkre("run", "--", *command)
    assert done.stderr == ""
    assert done.stdout.split("\n")[:-1] == [f"rknpu {0xFFFFF - i:x}000" for i in range(count)]


@each_visitor
def test_a_program_finds_the_device(visitor):
    assert_visits(1, visitor)
    assert_visits(2, visitor, "self")


@each_visitor
@pytest.mark.parametrize("way", ["exec", "spawn"])
def test_programs_of_any_architecture_start_each_other(visitor, way):
    chain = [word for other in VISITORS for word in (way, other)]
    assert_visits(1 + len(VISITORS), visitor, *chain)


@each_visitor
def test_shells_and_cleared_environments(visitor, tmp_path):
    assert_visits(2, visitor, "system", visitor)
    assert_visits(1, "env", "-i", visitor)
    script = tmp_path / "script"
    script.write_text(f'#!/bin/bash\nunset LD_PRELOAD\nPATH={visitor.parent}\nvisitor "$@"\n')
    script.chmod(0o755)
    assert_visits(2, script, "self")


@each_visitor
def test_a_nested_trace_records_the_outer_device(visitor, tmp_path):
    rkre("run", "--", RKRE, "trace", "-o", tmp_path / "out.jsonl", "--", visitor)
    text = (tmp_path / "out.jsonl").read_text()
    assert '"device":"virtual"' in text and '"address":"0xfffff000"' in text


def test_the_status_is_the_programs():
    rkre("run", "sh", "-c", "exit 42", status=42)
    rkre("run", "sh", "-c", "kill -SEGV $$", status=128 + signal.SIGSEGV)
    assert rkre("run", "cat", input="through").stdout == "through"


def test_a_signal_reaches_the_program_and_nothing_is_left():
    script = "echo $RKRE_VIRTUAL_ROOT; exec sleep 60"
    with subprocess.Popen([RKRE, "run", "sh", "-c", script], stdout=subprocess.PIPE) as process:
        root = process.stdout.readline().strip()
        assert os.path.isdir(root)
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM
    assert not os.path.exists(root)


def test_a_long_tmpdir_does_no_harm(tmp_path):
    folder = tmp_path / ("x" * 100)
    folder.mkdir()
    rkre("run", "test", "-c", "/dev/dri/card1", env=os.environ | {"TMPDIR": str(folder)})


def test_what_cannot_run_gets_one_line(tmp_path):
    assert "no-such-program: no such program" in rkre_error("run", "no-such-program")
    assert "not a file" in rkre_error("run", tmp_path)
    program = tmp_path / "program"
    image = bytearray(VISITORS[0].read_bytes())
    image[18:20] = (243).to_bytes(2, "little")
    program.write_bytes(image)
    assert "not executable" in rkre_error("run", program)
    program.chmod(0o755)
    assert "unsupported architecture" in rkre_error("run", program)
    program.write_bytes(image[:20])
    assert "not an ELF file" in rkre_error("run", program)
    program.write_text("#!/no/such/shell\n")
    assert "interpreter" in rkre_error("run", program)
    assert "is not like 0.9.8" in rkre_error("run", "--driver-version", "new", "true")
    assert "for rknpu" in rkre_error("run", "--driver", "rocket", "--dma-heap", "true")


def test_a_static_program_gets_one_line(tmp_path):
    program = tmp_path / "static"
    source = "void _start(void) {}"
    build = ["cc", "-static", "-nostdlib", "-xc", "-", "-o", program]
    subprocess.run(build, input=source, text=True, check=True)
    assert "a static program" in rkre_error("run", program)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs a foreign architecture")
def test_a_missing_emulator_or_preload_gets_one_line(tmp_path):
    foreign = BUILD / "tests/armhf/visitor"
    if not foreign.exists():
        pytest.skip("there is no cross compiler")
    assert "install qemu-user" in rkre_error("run", foreign, env={"PATH": str(tmp_path)})
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(RKRE, tmp_path / "bin")
    done = subprocess.run([alone, "run", foreign], capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "no lib/rkre/armhf/librkre-virtual.so" in done.stderr
