"""What every test file needs: where things are, and how to run rkre."""

import json
import lzma
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("RKRE_BUILD", ROOT / "build"))
RKRE = BUILD / "rkre"
SHARED = ROOT.parent / "shared" / "data"
PUBLIC = SHARED / "public"
RUNTIME = os.environ.get("RKNN_RUNTIME", "")

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")
needs_runtime = pytest.mark.skipif(not RUNTIME, reason="RKNN_RUNTIME is not set")


def rkre(*args, status=0, timeout=600, **options):
    """Runs rkre and checks its exit status against one number or several.

    None is either verdict, 0 or 1: never an error or a crash.
    """
    command = [str(RKRE), *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    allowed = (0, 1) if status is None else (status,) if isinstance(status, int) else status
    assert done.returncode in allowed, f"{command}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
    return done


def rkre_json(command, *args, **options):
    """The objects that a command prints with --json."""
    done = rkre(command, "--json", *args, **options)
    return [json.loads(line) for line in done.stdout.splitlines()]


def rkre_error(*args, **options):
    """The one line with which a command fails."""
    lines = rkre(*args, status=2, **options).stderr.splitlines()
    assert len(lines) == 1, lines
    return lines[0]


def rkre_lint(*args):
    """lint's findings. Its status must match them, so that a lint that dies is never clean."""
    done = rkre("lint", "--json", *args, status=None)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == any(f["severity"] == "error" for f in found), done.stderr
    return found


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_lines(path, objects):
    Path(path).write_text("".join(json.dumps(o, separators=(",", ":")) + "\n" for o in objects))
    return path


def corpus(soc):
    """The shared corpus's requests that gave a program."""
    with lzma.open(SHARED / "vendor-gemm" / f"{soc}.jsonl.xz", "rt") as lines:
        return [entry for entry in map(json.loads, lines) if "tasks" in entry]


def corpus_capture(entry):
    """A corpus entry as the lines of a capture: one core's tasks, and no buffer contents."""
    dtype, bits = {"int8": (0, 8), "fp16": (2, 16), "int4": (6, 4)}[entry["dtype"]]
    native = int(entry["layout"] == "native")
    labels = {key: entry[key] for key in "mkn"}
    labels |= {"dtype": dtype, "bits": bits, "ac_native": native, "b_native": native}
    lines = [{"rkre": 1, "soc": entry["soc"], "labels": labels, "unknown": ["syncs"]}]
    for number, buffer in enumerate(entry["buffers"], 1):
        place = {"address": buffer["iova"], "size": buffer["size"], "role": buffer["role"]}
        flags = 0x40B if buffer["role"] == "tasks" else 0x403
        lines.append({"event": "buffer", "id": number, "handle": number, "flags": flags, **place})
    submit, tasks = entry["submit"], entry["tasks"]
    lines.append(
        {
            "event": "submit",
            "id": 0,
            "flags": submit["flags"],
            "timeout": 6000,
            "task_number": submit["task_number"],
            "task_buffer": [b["role"] for b in entry["buffers"]].index("tasks") + 1,
            "slots": submit["subcore"],
            "tasks": len(tasks),
        }
    )
    for index, task in enumerate(tasks):
        record = {key: task[key] for key in ("enable_mask", "int_mask", "words")}
        place = {"amount": task["regcfg_amount"], "address": task["regcmd_addr"]}
        lines.append({"event": "task", "index": index, "int_clear": 0x1FFFF, **place, **record})
    return [*lines, {"event": "end"}]
