"""Reads captures without rkre's own reader, for the recorder's tests."""

import json
import platform
import struct
from pathlib import Path

from support import BUILD, rkre

NATIVE = {"armv7l": "armhf"}.get(platform.machine(), platform.machine())
ARCHITECTURES = sorted({NATIVE, "aarch64", "armhf"})
BLOCK = 4096


def preload(arch=NATIVE):
    return BUILD / "lib" / "rkre" / arch / "librkre-trace.so"


def gemm_words(folder):
    """A file with the words of an int8 4x32x32 GEMM, for a client to fill addresses into."""
    program = folder / "gemm.jsonl"
    rkre("synth", "--dtype", "int8", "--layout", "normal", "-m4", "-k32", "-n32", "-o", program)
    (folder / "gemm.words").write_bytes(words_of(Recording(program).of("task")[0]))
    return folder / "gemm.words"


def words_of(task):
    return b"".join(struct.pack("<Q", int(word, 16)) for word in task["words"].split())


def register(task, offset):
    values = [
        int(w, 16) >> 16 & 0xFFFFFFFF for w in task["words"].split() if int(w[12:], 16) == offset
    ]
    return values[-1]


class Recording:
    """A capture's whole lines. `replay` goes through them, and keeps `live` and `read` current."""

    def __init__(self, path):
        self.path = Path(path)
        *lines, self.unfinished = self.path.read_text().split("\n")
        self.header, *self.events = map(json.loads, lines)
        side = Path(f"{path}.data")
        self.side = side.read_bytes() if side.is_file() else b""
        self.live, self.blocks = {}, {}

    def of(self, kind):
        return [event for event in self.events if event["event"] == kind]

    def omitted(self):
        return [event["what"] for event in self.of("omitted")]

    def calls(self):
        """(thread, fd, request, in, out, errno) of each call that returned, as they returned."""
        started = {}
        for event in self.events:
            call = event.get("call")
            if call and event["event"] == "submit":
                started[event["id"]] = call
            elif call:
                before = (started[event["submit"]] if event["event"] == "done" else call).get("in")
                after = call.get("out", before)
                yield event["tid"], call["fd"], call["request"], before, after, call.get("errno", 0)

    def replay(self):
        self.live, self.blocks = {}, {}
        for event in self.events:
            if event["event"] == "buffer":
                assert event["id"] not in self.blocks
                self.live[event["id"]], self.blocks[event["id"]] = event, []
            elif event["event"] == "free":
                del self.live[event["id"]]
            elif event["event"] == "data":
                assert event["buffer"] in self.live
                self.blocks[event["buffer"]] += event["extents"]
            yield event

    def find(self, domain, address):
        (found,) = [
            buffer
            for buffer in self.live.values()
            if buffer.get("domain", 0) == domain
            and 0 <= address - int(buffer["address"], 16) < buffer["size"]
        ]
        return found["id"], address - int(found["address"], 16)

    def read(self, buffer, offset, size):
        """Bytes within one block, or None where they are unknown."""
        assert offset % BLOCK + size <= BLOCK
        for start, length, at in reversed(self.blocks[buffer]):
            if start <= offset < start + length:
                at += offset - start if at >= 0 else 0
                return self.side[at : at + size] if at >= 0 else bytes(size) if at == -1 else None
        return None

    def jobs(self):
        """For each one-task GEMM: its submit, words, A and B before it, and C at its outputs."""
        jobs = {}
        for event in self.replay():
            if event["event"] == "submit":
                job = jobs[event["id"]] = {"submit": event, "c": None}
            elif event["event"] == "task":
                domain, base = (
                    job["submit"].get("domain", 0),
                    int(job["submit"].get("base", "0"), 16),
                )
                a, b, c = (
                    self.find(domain, register(event, r) + base) for r in (0x1070, 0x1110, 0x4020)
                )
                job |= {"words": words_of(event), "a": self.read(*a, 128), "b": self.read(*b, 1024)}
                job["c_at"] = c
            elif event["event"] == "outputs":
                jobs[event["submit"]]["c"] = self.read(*jobs[event["submit"]]["c_at"], 512)
        return list(jobs.values())
