"""Seeded truncations and corruptions give a result or one line, never a crash or a hang."""

import os
import random
import re
import subprocess

import dump_formats as formats
import pytest
from support import RKRE, rkre

TRIALS = 10_000 if os.environ.get("RKRE_FULL") else 400
NUMBERS = [b"0", b"-1", b"4294967295", b"4294967296", b"9223372036854775807", b"1e99", b"null"]


def damaged(data, draw):
    at, length = draw.randrange(len(data)), draw.choice([1, 2, 8, 64, 1000])
    lines = data.splitlines(keepends=True)
    kind = draw.randrange(7)
    if kind == 0:
        return data[:at]
    if kind == 1:
        return data[:at] + bytes([data[at] ^ 1 << draw.randrange(8)]) + data[at + 1 :]
    if kind == 2:
        return data[:at] + draw.randbytes(length) + data[at + length :]
    if kind == 3:
        return data[:at] + data[at + length :]
    if kind == 4:
        lines.insert(draw.randrange(len(lines)), draw.choice(lines))
        return b"".join(lines)
    if kind == 5:
        lines.pop(draw.randrange(len(lines)))
        return b"".join(lines)
    number = draw.choice(list(re.finditer(rb"\d+", data)))
    return data[: number.start()] + draw.choice(NUMBERS) + data[number.end() :]


def assert_survives(command, path, trial):
    done = subprocess.run([RKRE, *command, path], capture_output=True, timeout=120)
    assert done.returncode in (0, 1, 2), (trial, command, done.stderr[-2000:])
    causes = done.stderr.splitlines()
    assert done.returncode != 2 or (done.stderr and len(causes) <= 1), (trial, command, causes)
    assert not re.search(rb"[\x00-\x08\x0b-\x1f]", done.stdout + done.stderr), (trial, command)


@pytest.fixture
def capture(tmp_path):
    path = tmp_path / "good.jsonl"
    rkre("synth", "--dtype", "fp16", "-m", 4, "-k", 32, "-n", 32, "--seed", 1, "-o", path)
    return path


def test_damaged_captures(capture, tmp_path):
    commands = [
        ["dump"],
        ["dump", "--asm"],
        ["lint"],
        ["replay"],
        ["pack", "--strip", "-o", os.devnull],
    ]
    lines, side = capture.read_bytes(), capture.with_suffix(".jsonl.data").read_bytes()
    for trial in range(TRIALS):
        draw = random.Random(trial)
        in_side_file = draw.random() < 0.1
        (tmp_path / "bad").write_bytes(lines if in_side_file else damaged(lines, draw))
        (tmp_path / "bad.data").write_bytes(damaged(side, draw) if in_side_file else side)
        assert_survives(draw.choice(commands), tmp_path / "bad", trial)


def test_damaged_files_of_other_formats(capture, tmp_path):
    [words] = formats.words_of(capture)
    buffers = {0xFFFFF000: formats.record(len(words) - 4, 0xFFFFE000, 0x100) + bytes(8)}
    buffers[0xFFFFE000] = formats.raw(words)
    rkre("pack", capture, "-o", tmp_path / "pack")
    texts = [
        rkre("dump", "--asm", capture).stdout,
        formats.ork_log(words, buffers),
        formats.gem_dump(buffers.values()),
        *(write(words) for write in (formats.emit_text, formats.tgt_log, formats.lsb_listing)),
        *(formats.PASTES[form](words) for form in ("c array", "dmesg", "xxd")),
    ]
    files = [text.encode() for text in texts]
    files += [formats.rknn_model([words, words]), (tmp_path / "pack").read_bytes()]
    for trial in range(TRIALS // 2):
        draw = random.Random(trial)
        (tmp_path / "bad").write_bytes(damaged(draw.choice(files), draw))
        assert_survives(draw.choice([["dump"], ["lint"]]), tmp_path / "bad", trial)
