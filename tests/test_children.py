"""The preloads follow a traced program's children, and harm neither it nor them."""

import os
import shutil
import subprocess
import sys

import pytest
from recording import NATIVE, Recording, gemm_words
from support import BUILD, ROOT, rkre

VISITOR = BUILD / "tests" / NATIVE / "visitor"
# With a driver that is a preload of the program's own, the recorder is alone, as on a board.
CLIENT = """
import ctypes, os, struct
libc, fd = ctypes.CDLL(None), os.memfd_create("npu")
name = ctypes.create_string_buffer(16)
version = struct.pack("<4i6Q", 0, 0, 0, 0, 15, ctypes.addressof(name), 0, 0, 0, 0)
libc.ioctl(fd, 0xC0406400, ctypes.create_string_buffer(version))
libc.ioctl(fd, 0xC0306442, ctypes.create_string_buffer(struct.pack("<IIQ", 0, 0, 12288), 48))
"""


def compile_c(output, source, *options, compiler="cc"):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    command = [compiler, "-D_GNU_SOURCE", f"-I{ROOT}", *options, source, "-o", output]
    subprocess.run(command, check=True)
    return output


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    library = tmp_path_factory.mktemp("driver") / "driver.so"
    return compile_c(library, ROOT / "bench/recorder_driver.c", "-shared", "-fPIC")


@pytest.fixture
def hello(tmp_path):
    (tmp_path / "hello.c").write_text('#include <stdio.h>\nint main(){puts("hello");}')
    return tmp_path / "hello.c"


@pytest.mark.parametrize(
    "start",
    [
        "os.execve(words[0], words, {'LD_PRELOAD': driver})",
        "os.execvp('env', ['env', '-i', 'LD_PRELOAD=' + driver, *words])",
        "subprocess.run(words, env=os.environ | {'LD_PRELOAD': driver})",
        "os.waitpid(os.posix_spawn(words[0], words, {'LD_PRELOAD': driver}), 0)",
        "os.execve(os.open(words[0], os.O_RDONLY), words, {'LD_PRELOAD': driver})",
        "os.environ.clear(); os.environ['LD_PRELOAD'] = driver; os.system(shlex.join(words))",
    ],
)
def test_a_child_with_its_own_environment_is_recorded(driver, tmp_path, start):
    parent = f"import os, shlex, subprocess, sys; _, driver, *words = sys.argv; {start}"
    child = [sys.executable, "-S", "-c", CLIENT]
    rkre("trace", "-o", tmp_path / "out", "--", sys.executable, "-S", "-c", parent, driver, *child)
    assert [buffer["size"] for buffer in Recording(tmp_path / "out").of("buffer")] == [12288]


@pytest.mark.parametrize("through", ["syscall", "kernel"])
def test_the_recorder_never_writes_into_the_programs_files(tmp_path, through):
    """libc's own handle reaches its functions with no hook between."""
    script = f"""
import ctypes, os, struct, sys
import recorder_guest as guest
guest.WORDS = [w for (w,) in struct.iter_unpack("<Q", open(sys.argv[1], "rb").read())]
gemm = guest.Gemm(guest.Rknpu())
gemm.once()
libc = ctypes.CDLL({"None" if through == "syscall" else "'libc.so.6'"})
ours = [int(fd) for fd in os.listdir("/proc/self/fd") if "/out" in os.path.realpath("/proc/self/fd/" + fd)]
for fd in ours:
    libc.syscall(436, fd, fd, 0)
own = os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT)
for fd in ours:
    libc.dup2(own, fd)
gemm.once()
assert len(ours) == 2 and all(os.write(fd, b"x") for fd in ours)
"""  # noqa: E501
    command = [sys.executable, "-S", "-c", script, gemm_words(tmp_path), tmp_path / "own"]
    rkre("trace", "--virtual", "-o", tmp_path / "out", "--", *command, cwd=ROOT / "tests")
    assert (tmp_path / "own").read_bytes() == b"xx"
    assert [job["c"] is not None for job in Recording(tmp_path / "out").jobs()] == [True, True]


@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")
def test_valgrind_finds_nothing_in_the_preloads(tmp_path):
    valgrind = ["valgrind", "-q", "--error-exitcode=9", VISITOR]
    done = rkre("trace", "--virtual", "-o", tmp_path / "out", "--", *valgrind)
    assert done.stderr == "" and len(Recording(tmp_path / "out").of("buffer")) == 1


def test_a_child_may_set_the_sanitizers_options(tmp_path, hello):
    program = compile_c(tmp_path / "checked", hello, "-fsanitize=address")
    child = ["env", "ASAN_OPTIONS=detect_leaks=0", program]
    assert rkre("trace", "--virtual", "-o", tmp_path / "out", "--", *child).stdout == "hello\n"


@pytest.mark.parametrize("options", [[], ["--virtual"]])
@pytest.mark.parametrize(
    ("compiler", "flag", "why"),
    [("musl-gcc", "-O", "is not built for glibc"), ("cc", "-static", "is linked statically")],
)
def test_a_child_that_no_preload_fits_runs_with_a_warning(
    tmp_path, hello, options, compiler, flag, why
):
    program = compile_c(tmp_path / "other", hello, flag, compiler=compiler)
    done = rkre("trace", *options, "-o", os.devnull, "--", "env", program)
    assert done.stdout == "hello\n" and done.stderr.count(why) == 1
