"""Packs: what they hold, what they leave out, and what a stranger's pack cannot do."""

import io
import os
import shutil
import subprocess
import tarfile

import pytest
from dump_formats import words_of
from support import ROOT, read_lines, rkre, rkre_error, rkre_json, write_lines

needs_zstd = pytest.mark.skipif(not shutil.which("zstd"), reason="the zstd program is absent")
POINTER = "00a8ab080100ffff"


@pytest.fixture
def capture(tmp_path):
    """With what a recorder adds: a command line, times, and the bytes of calls."""
    path = tmp_path / "secret-model.jsonl"
    rkre("synth", "--dtype", "int8", "-m", 4, "-k", 32, "-n", 32, "--seed", 1, "-o", path)
    lines = read_lines(path)
    lines[0] |= {"pid": 77, "command": ["/home/someone/app"]}
    for line in lines[1:]:
        if line["event"] == "buffer":
            line |= {"t": 123456, "call": {"fd": 3, "request": 0xC0306442, "in": POINTER * 6}}
    return write_lines(path, lines)


def packed(folder, *args):
    rkre("pack", *args, "-o", folder / "out.rkre")
    return folder / "out.rkre"


def unpacked(pack):
    plain = subprocess.run(["zstd", "-dc", pack], capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(plain)) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def contents(capture, role):
    lines = read_lines(capture)
    [buffer] = [x["id"] for x in lines if x.get("role") == role]
    extents = [e for x in lines if x.get("buffer") == buffer for e in x.get("extents", [])]
    at = next(at for _, _, at in reversed(extents) if at > 0)
    return capture.with_suffix(".jsonl.data").read_bytes()[at : at + 64]


def test_every_command_reads_a_pack(capture, tmp_path):
    pack = packed(tmp_path, capture)
    assert words_of(pack) == words_of(capture)
    assert "bit for bit" in rkre("replay", pack).stdout
    rkre("lint", pack)
    with open(pack) as file:
        rkre("replay", "-", stdin=file)


def test_the_sample_pack_still_replays():
    assert "bit for bit" in rkre("replay", ROOT / "tests" / "samples" / "pack-1.rkre").stdout


def test_the_same_captures_give_the_same_bytes(capture, tmp_path):
    first = packed(tmp_path, capture).read_bytes()
    os.utime(capture, (1, 1))
    assert packed(tmp_path, capture).read_bytes() == first
    (tmp_path / "out.rkre").rename(tmp_path / "first.rkre")
    assert packed(tmp_path, tmp_path / "first.rkre").read_bytes() == first


def test_a_pack_of_several_names_its_members(capture, tmp_path):
    sweep = tmp_path / "sweep"
    (sweep / "deeper").mkdir(parents=True)
    (sweep / "README.md").write_text("0x0201000000b11040 is the split\n")
    for m, name in [(2, "b.jsonl"), (1, "a.jsonl"), (3, "deeper/a.jsonl")]:
        rkre("synth", "--dtype", "int8", "-m", m, "-k", 32, "-n", 32, "-o", sweep / name)
    pack = packed(tmp_path, sweep)
    listed = {x["name"]: x["labels"]["m"] for x in rkre_json("pack", "--list", pack)}
    assert listed == {f"{pack}:a.jsonl": 1, f"{pack}:b.jsonl": 2, f"{pack}:a-2.jsonl": 3}
    assert "holds 3 captures; name one" in rkre_error("dump", pack)
    assert "GEMM 2x32x32" in rkre("dump", f"{pack}:b").stdout
    assert "no member 'c'" in rkre_error("dump", f"{pack}:c")
    assert "not a pack" in rkre_error("dump", f"{capture}:c")
    assert "is a folder" in rkre_error("dump", sweep)


@needs_zstd
def test_what_is_stripped_is_gone_from_the_bytes(capture, tmp_path):
    secrets = {
        "--no-weights": [contents(capture, "b_packed")],
        "--no-paths": [b"someone", b"secret-model"],
        "--no-pointers": [POINTER.encode()],
    }
    everything = sum(secrets.values(), [])
    kept = contents(capture, "a")
    cases = secrets | {"--level=1": [], "--strip": everything}
    for option, gone in cases.items():
        files = unpacked(packed(tmp_path, capture, option))
        text = b"".join(name.encode() + data for name, data in files.items())
        assert [secret for secret in everything if secret not in text] == gone, option
        assert kept in text
        assert words_of(tmp_path / "out.rkre") == words_of(capture)
        assert rkre_json("lint", tmp_path / "out.rkre") == []


@needs_zstd
@pytest.mark.parametrize("option", ["--no-data", "--words-only"])
def test_without_contents_there_is_no_side_file(option, capture, tmp_path):
    [(name, text)] = unpacked(packed(tmp_path, capture, option)).items()
    assert name == "secret-model.jsonl"
    assert (b"123456" in text) == (b'"pid"' in text) == (option == "--no-data")
    assert rkre_json("lint", tmp_path / "out.rkre") == []


@needs_zstd
def test_archives_made_with_other_tools_open(capture, tmp_path):
    names = [f"./{capture.name}.data", f"./{capture.name}"]
    subprocess.run(["tar", "--zstd", "-cf", "own.tar.zst", *names], cwd=tmp_path, check=True)
    assert "bit for bit" in rkre("replay", tmp_path / "own.tar.zst").stdout
    subprocess.run(["zstd", "-q", capture], check=True)
    assert words_of(f"{capture}.zst") == words_of(capture)


def test_member_names_make_no_files(capture, tmp_path):
    (tmp_path / "inside").mkdir()
    with tarfile.open(tmp_path / "odd.tar", "w") as archive:
        archive.add(capture, "../escaped\x1b.jsonl")
    done = rkre("dump", tmp_path / "odd.tar", cwd=tmp_path / "inside")
    assert "GEMM" in done.stdout and "\x1b" not in done.stdout
    assert not list(tmp_path.rglob("escaped*"))


def test_a_bomb_is_refused(tmp_path):
    block = (128 << 10 << 3 | 2).to_bytes(3, "little") + b"x"
    (tmp_path / "bomb").write_bytes(b"\x28\xb5\x2f\xfd\x00\x58" + block * 8000)
    assert "more than the limit" in rkre_error("dump", tmp_path / "bomb")


def test_a_damaged_pack_is_refused(capture, tmp_path):
    data = packed(tmp_path, capture).read_bytes()
    (tmp_path / "cut").write_bytes(data[:-20])
    assert "stops short" in rkre_error("dump", tmp_path / "cut")
    (tmp_path / "flipped").write_bytes(data[:900] + bytes([data[900] ^ 1]) + data[901:])
    assert "cannot unpack" in rkre_error("dump", tmp_path / "flipped")


def test_a_pack_is_written_whole_or_not_at_all(capture, tmp_path):
    before = set(os.listdir(tmp_path))
    assert "absent" in rkre_error("pack", capture, tmp_path / "absent", "-o", tmp_path / "out")
    assert set(os.listdir(tmp_path)) == before


@pytest.mark.parametrize("command", ["learn", "lint", "diff --table --field DATA_BANK"])
def test_a_pattern_may_match_side_files_and_journals(command, tmp_path):
    for k in (32, 64, 96):
        rkre("synth", "-m", 4, "-k", k, "-n", 16, "--seed", 1, "-o", tmp_path / f"{k}.jsonl")
    journal = shutil.copy(ROOT / "tests/samples/sweep-1.journal", tmp_path)
    everything, captures = sorted(tmp_path.iterdir()), sorted(tmp_path.glob("*.jsonl"))
    assert len(everything) == 7
    assert rkre(*command.split(), *everything).stdout == rkre(*command.split(), *captures).stdout
    assert "sweep-1.journal" in rkre_error(*command.split(), journal)
    assert "absent.journal" in rkre_error(*command.split(), *captures, tmp_path / "absent.journal")
