"""The shape of the tree: which folder may include which, and what every command offers."""

import re
import subprocess

import pytest
from support import BUILD, RKRE, ROOT, rkre, rkre_error

# What each folder may include, besides what those may.
USES = {
    "include": set(),
    "core": set(),
    "dict": {"core"},
    "decode": {"dict"},
    "formats": {"decode"},
    "dump": {"formats"},
    "lint": {"formats"},
    "diff": {"formats"},
    "learn": {"formats"},
    "npu": {"dict"},
    "vm": {"npu", "decode"},
    "device": {"npu"},
    "replay": {"device", "lint"},
    "synth": {"replay"},
    "probe": {"synth", "learn"},
    "fuzz": {"replay"},
    "report": {"synth", "diff", "learn"},
    "lib": {"synth", "diff", "dump"},
    "cli": {"vm", "dump", "fuzz", "probe", "report", "lib"},
    "examples": set(),
}
# For their constants and inline functions: the preloads link nothing of ours.
SHIM_MAY_INCLUDE = {
    f"core/{name}.h" for name in "abi board init_wire probe_wire soc util wire word".split()
}


def reachable(folder):
    return {folder}.union(*map(reachable, USES[folder]))


def sources(folder):
    return [path for path in (ROOT / folder).rglob("*") if path.suffix in (".c", ".h")]


def includes(path):
    return set(re.findall(r'^#include "(\w+/[^"]+)"', path.read_text(), re.M))


@pytest.mark.parametrize("folder", USES)
def test_includes_point_downwards(folder):
    assert sources(folder)
    for path in sources(folder):
        wrong = {name for name in includes(path) if name.split("/")[0] not in reachable(folder)}
        assert not wrong, path


def test_the_preloads_include_only_abi_headers():
    for path in sources("shim"):
        outside = {name for name in includes(path) if not name.startswith("shim/")}
        assert outside <= SHIM_MAY_INCLUDE, path


def test_every_folder_of_c_has_its_directions():
    folders = {path.relative_to(ROOT).parts[0] for path in ROOT.glob("*/*.[ch]")}
    assert folders - {"bench", "tests", "shim"} <= set(USES)


def test_every_host_header_fits_in_one_unit():
    """So no name has two meanings."""
    headers = [path for folder in USES for path in sources(folder) if path.suffix == ".h"]
    unit = "".join(f'#include "{path.relative_to(ROOT)}"\n' for path in sorted(headers))
    libraries = subprocess.check_output(["pkg-config", "--cflags", "libdrm"], text=True).split()
    flags = ["-std=c11", "-D_GNU_SOURCE", "-Werror", "-Wredundant-decls", "-fsyntax-only"]
    folders = [f"-I{folder}" for folder in (ROOT, ROOT / "include", BUILD / "generated")]
    done = subprocess.run(
        ["cc", *flags, *folders, *libraries, "-xc", "-"], input=unit, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr


def commands():
    return sorted(path.stem.removeprefix("cmd_") for path in (ROOT / "cli").glob("cmd_*.c"))


@pytest.mark.parametrize("command", commands())
def test_every_command_has_help_with_an_example(command):
    text = rkre(command, "--help").stdout
    assert text.startswith(f"usage: rkre {command}")
    assert f"rkre {command}" in text.split("Example:")[1]
    assert len(re.findall(rf"^  {command} ", rkre("--help").stdout, re.M)) == 1
    assert "unknown option '--nonsense'" in rkre_error(command, "--nonsense")


def test_usage_errors_are_one_line():
    assert "unknown command 'a\\x1bb'" in rkre_error("a\x1bb")
    assert "too few arguments" in rkre_error("replay")
    assert "unexpected argument 'b'" in rkre_error("replay", "a", "b")
    assert "needs a value" in rkre_error("replay", "a", "--device")
    assert "unknown SoC" in rkre_error("reg", "--soc", "rk1", "0x1040")


def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([RKRE, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and "No space left" in done.stderr
