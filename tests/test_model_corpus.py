"""The vendor's GEMM programs compute A·B on the software NPU."""

import os

import numpy as np
import pytest
from npu_bare import GROUPS, PAGE, Npu, align, nibbles, to_cube, to_weights
from support import corpus, needs_shared

FULL = os.environ.get("RKRE_FULL") == "1"
FEATURES, WEIGHTS, OUTPUT = 0x1070, 0x1110, 0x4020
PLACES = {FEATURES: 0x10000000, WEIGHTS: 0x40000000, OUTPUT: 0x80000000}
STORED = {"int4": np.int8, "int8": np.int8, "fp16": np.float16}
RESULTS = {"int4": np.int16, "int8": np.int32, "fp16": np.float32}


def move_program(npu, entry):
    """Loads the tasks, with each operand moved to a place where it has room."""
    roles = {buffer["role"]: buffer for buffer in entry["buffers"]}
    homes = {FEATURES: roles["a"], WEIGHTS: roles.get("b_packed", roles["b"]), OUTPUT: roles["c"]}
    start = int(roles["regcmd"]["iova"], 16)
    regcmd = npu.map(start, align(roles["regcmd"]["size"], PAGE)).view(np.uint64)
    for task in entry["tasks"]:
        words = np.array([int(word, 16) for word in task["words"].split()], np.uint64)
        for offset, home in homes.items():
            shift = (PLACES[offset] - int(home["iova"], 16)) << 16
            words[words & 0xFFFF == offset] += np.uint64(shift % 2**64)
        first = (int(task["regcmd_addr"], 16) - start) // 8
        regcmd[first : first + len(words)] = words


def random_values(rng, dtype, shape):
    """Values whose sums are exact in fp32, and for int4 fit 16 bits."""
    limit = {"int4": 8, "int8": 128, "fp16": 32}[dtype]
    return rng.integers(-limit, limit, shape, dtype=np.int8)


def run_entry(npu, entry, rng):
    """Returns the outcome, and whether the output is A·B."""
    dtype, m, k, n = (entry[key] for key in ("dtype", "m", "k", "n"))
    lanes, group, run = GROUPS[entry["soc"]][dtype]
    native = entry["layout"] == "native"
    # The vendor steps between native surfaces as if M were a multiple of 4.
    rows = align(m, 4) if native and m > 1 else m
    a, b = random_values(rng, dtype, (rows, k)), random_values(rng, dtype, (n, k))
    pack = nibbles if dtype == "int4" else lambda values: values.astype(STORED[dtype])

    npu.clear()
    move_program(npu, entry)
    npu.put(PLACES[FEATURES], pack(to_cube(a.T[:, None, :], lanes) if native else a))
    npu.put(PLACES[WEIGHTS], pack(to_weights(b[:, :, None, None], group, run)))
    size = np.dtype(RESULTS[dtype]).itemsize
    output = npu.map(PLACES[OUTPUT], rows * n * size).view(RESULTS[dtype])
    first = entry["tasks"][0]
    outcome = npu.kick(
        int(first["regcmd_addr"], 16), first["regcfg_amount"] + 4, len(entry["tasks"])
    )

    if native:
        output = output.reshape(-1, rows, 16 // size).transpose(1, 0, 2)
    exact = np.float64 if dtype == "int8" and k > 1024 else np.float32
    expected = a[:m].astype(exact) @ b.T.astype(exact)
    return outcome, np.array_equal(output.reshape(rows, n)[:m], expected)


@needs_shared
@pytest.mark.parametrize("soc", ["rk3588", "rk3568"])
def test_vendor_programs_compute_the_product(soc):
    entries = corpus(soc)
    if not FULL:
        entries = [e for e in entries if e["k"] * e["n"] * max(e["m"], 64) < 1 << 27][::3]
    assert len(entries) > 50
    rng = np.random.default_rng(1)
    failures = []
    with Npu(soc) as npu:
        for entry in entries:
            outcome, right = run_entry(npu, entry, rng)
            if not right or outcome.end != "done" or outcome.reason:
                failures.append(([entry[key] for key in ("dtype", "layout", *"mkn")], outcome))
    assert not failures, "\n".join(map(str, [len(failures), *failures[:20]]))
