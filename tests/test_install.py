"""Installs from a fresh clone, removes the clone, and uses what is left."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT

pytestmark = pytest.mark.xdist_group("install")

VENV = f"{sys.executable} -m venv --system-site-packages --without-pip venv"
PROGRAM = r"""
#include <rkre/rkre.h>
#include <stdio.h>
int main(void)
{
    int8_t a[2] = {2, 3}, b[2] = {10, 100};
    int32_t c = 0;
    rkre_npu *npu = rkre_npu_open(NULL, NULL);
    rkre_weights *weights = rkre_weights_create(npu, RKRE_TYPE_INT8, 2, 1, b, RKRE_K_BY_N, NULL);
    rkre_matmul(weights, 1, a, &c, NULL);
    printf("%d\n", c);
}
"""


def shell(command, cwd, **variables):
    environment = {
        k: v for k, v in os.environ.items() if not re.match("MAKE|MFLAGS|RKRE_|BUILD|WERROR", k)
    }
    done = subprocess.run(
        ["bash", "-ec", command],
        cwd=cwd,
        env=environment | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """Holds `moved`, an installed tree that was then moved; `deb`, unpacked; and pip's `venv`."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    place = tmp_path_factory.mktemp("install")
    shell(f"git clone -q file://{ROOT} clone", place)
    make = "make -C clone -j$(nproc) CFLAGS=-O0 GUEST_CFLAGS=-O1"
    shell(f"{make} install DESTDIR=$PWD/staged PREFIX=/opt/rkre && mv staged/opt/rkre moved", place)
    shell(f"{make} deb && mv clone/build/rkre_*.deb rkre.deb && dpkg-deb -x rkre.deb deb", place)
    shell(f"{VENV} && venv/bin/python -m pip install -q --no-index ./clone", place)
    shutil.rmtree(place / "clone")
    return place


@pytest.mark.parametrize("prefix", ["moved", "deb/usr"])
def test_an_installed_tree_does_the_whole_loop(place, prefix, tmp_path):
    root = place / prefix
    output = shell(
        f"""rkre synth --dtype fp16 -m 5 -k 64 -n 32 --check -o a.jsonl
        rkre trace -o b.jsonl --virtual -- rkre replay a.jsonl --device auto
        rkre replay b.jsonl
        rkre reg --dict {root}/share/rkre/dict 0x1040 0xb1""",
        tmp_path,
        PATH=f"{root}/bin:{os.environ['PATH']}",
    )
    assert output.count("bit for bit") >= 2 and "DATA_BANK" in output
    for folder in (root / "lib" / "rkre").iterdir():
        names = {path.name for path in folder.iterdir()}
        assert {"librkre-trace.so", "librkre-virtual.so", "rkre-probe"} <= names


def test_a_program_builds_with_pkg_config(place, tmp_path):
    (tmp_path / "p.c").write_text(PROGRAM)
    library = place / "moved" / "lib"
    output = shell(
        "cc p.c $(pkg-config --cflags --libs rkre) -o p && ./p",
        tmp_path,
        PKG_CONFIG_PATH=str(library / "pkgconfig"),
        LD_LIBRARY_PATH=str(library),
    )
    assert output == "320\n"


SCRIPT = """
import numpy as np, rkre
rkre.synth(m=4, k=32, n=16, check=True, output="run.jsonl")
capture, other = rkre.open("run.jsonl"), rkre.open("run.jsonl")
for task in capture.tasks:
    print(len(task.words), task.fields["CNA_CBUF_CON0.DATA_BANK"], task.tensor("output").shape)
print(rkre.lint(capture), rkre.diff(capture, other))
print(rkre.replay(capture, set={"CNA_PAD_CON0.PAD_LEFT": 1}).same)
print(rkre.Npu().weights(np.eye(2) * 3).matmul([[1, 2]]).tolist(), rkre.__file__)
"""
FIXTURE = """
import rkre
def test_it(virtual_npu):
    assert rkre.Npu("auto").weights([[2]]).matmul([3]) == [6]
"""


def use_python(python, folder, home, **variables):
    (folder / "script.py").write_text(SCRIPT)
    (folder / "test_it.py").write_text(FIXTURE)
    output = shell(f"{python} script.py && {python} -m pytest -q test_it.py", folder, **variables)
    assert re.match(rf"\d+ 1 \(4, 16\)\n\[\] \[\]\nFalse\n\[\[3.0, 6.0\]\] {home}/", output), output
    assert "1 passed" in output


@pytest.mark.parametrize(
    "prefix", ["moved/lib/python3*/*-packages", "deb/usr/lib/python3/dist-packages"]
)
def test_an_installed_tree_has_the_python_package(place, prefix, tmp_path):
    (packages,) = place.glob(prefix)
    use_python(sys.executable, tmp_path, packages, PYTHONPATH=str(packages))


def test_pip_installs_from_a_checkout(place, tmp_path):
    use_python(place / "venv/bin/python", tmp_path, place / "venv")
    assert "DATA_BANK" in shell("venv/bin/rkre reg 0x1040", place)


@pytest.mark.skipif(not os.environ.get("RKRE_FULL"), reason="RKRE_FULL is not set")
def test_pip_installs_from_a_git_url(tmp_path):
    shell(f"{VENV} && venv/bin/python -m pip install -q --no-index git+file://{ROOT}", tmp_path)
    use_python(tmp_path / "venv/bin/python", tmp_path, tmp_path / "venv")


def test_the_library_exports_its_public_api_alone(place):
    header = "".join(path.read_text() for path in (place / "moved/include/rkre").iterdir())
    declared = set(re.findall(r"^RKRE_API [^(]*?(\w+)\(", header, re.M))
    exported = shell("nm -D --defined-only --format=just-symbols moved/lib/librkre.so", place)
    assert declared and set(exported.split()) == declared
    assert "[librkre.so.0]" in shell("readelf -d moved/lib/librkre.so", place)


def test_the_library_embeds_its_data_and_no_page(place):
    library = (place / "moved/lib/librkre.so").read_bytes()
    program = (place / "moved/bin/rkre").read_bytes()
    pages = [path for folder in ("report/page", "dict/doc") for path in (ROOT / folder).iterdir()]
    pages = [path for path in pages if path.suffix in (".js", ".css", ".html", ".md")]
    assert len(pages) >= 10
    for path in pages:
        assert path.read_bytes() in program and path.read_bytes() not in library, path
    assert (ROOT / "dict/rk3588/registers.json").read_bytes() in library


def test_the_man_page_and_completion_work(place):
    assert shell("groff -man -ww -z moved/share/man/man1/rkre.1", place) == ""
    assert "--skip-task" in shell("groff -man -Tascii -P-cbou moved/share/man/man1/rkre.1", place)
    complete = """. moved/share/bash-completion/completions/rkre
        COMP_WORDS=(rkre {}); COMP_CWORD={}; _rkre; echo "${{COMPREPLY[@]}}" """
    assert shell(complete.format("repl", 1), place) == "replay\n"
    assert shell(complete.format("replay --skip-", 2), place) == "--skip-submit --skip-task\n"


def test_the_package_names_its_dependencies(place):
    assert "libjansson4" in shell("dpkg-deb -f rkre.deb Depends", place)


def test_plain_make_names_what_is_missing(tmp_path):
    done = subprocess.run(
        ["make", f"BUILD={tmp_path}"],
        cwd=ROOT,
        env=os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0 and "Missing packages: libjansson-dev libdrm-dev" in done.stderr
