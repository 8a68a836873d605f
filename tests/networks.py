"""A small network as a capture, made from a synthesized program and a graph."""

import numpy as np
from support import read_lines, rkre, write_lines

PIXELS, CHANNELS = 8, 32
NAMES = ["/stem/Conv", "<b>middle,1</b>", "/head/Conv"]


def tensor(name, kind, address, shape):
    weights = kind == "constant"
    stored = [2, 1, 1, 1, 16, 32] if weights else [1, CHANNELS // 8, *shape[2:], 8]
    return {
        "name": name, "type": "fp16", "kind": kind, "shape": shape, "stored": stored,
        "layout": "kernels" if weights else "nc1hwc2", "bytes": 2 * int(np.prod(shape)),
        "address": address,
    }  # fmt: skip


def values(seed=0):
    """The input [pixels][channels], and each layer's weights [in][out]."""
    rng = np.random.default_rng(seed)
    x = rng.integers(-4, 5, (PIXELS, CHANNELS)).astype(np.float16)
    return x, rng.integers(-1, 2, (len(NAMES), CHANNELS, CHANNELS)).astype(np.float16) / 2


def with_value(word, value):
    return f"{word[:4]}{value:08x}{word[12:]}"


def network(path, x, weights):
    """Three 1x1 convolutions in one job. The third overwrites the output of the first."""
    shape = ["-k", CHANNELS, "-n", CHANNELS, "--layout", "native", "--out-dtype", "fp16"]
    rkre("synth", "-m", PIXELS, *shape, "-o", path)
    lines = read_lines(path)
    submit, task = (line for line in lines if line.get("event") in ("submit", "task"))
    features = x.reshape(PIXELS, -1, 8).transpose(1, 0, 2).tobytes()
    contents = b"".join(
        part.ljust(4096, b"\0") for part in [features, *(w.T.tobytes() for w in weights)]
    )
    side = path.with_name(path.name + ".data")
    side.write_bytes(b"RKREDATA" + b"0" * 16 + contents)
    given, working, code = 0x100000, 0x200000, 0x300000
    places = [given, working, working + 4096, working]

    cube = [1, CHANNELS, PIXELS, 1]
    tensors = [
        tensor(f"t{i}", "internal" if i else "input", at, cube) for i, at in enumerate(places)
    ]
    layers = [{"name": "InputOperator:x", "op": "InputOperator", "device": "cpu", "outputs": [0]}]
    tasks = []
    for i, name in enumerate(NAMES):
        stored = given + 4096 * (i + 1)
        tensors.append(tensor(f"w{i}", "constant", stored, [CHANNELS, CHANNELS, 1, 1]))
        layers.append(
            {
                "name": f"Conv:{name}",
                "op": "Conv",
                "device": "npu",
                "inputs": [i, len(tensors) - 1],
                "outputs": [i + 1],
            }
        )
        moved = {"1070": places[i], "1110": stored, "4020": places[i + 1]}
        words = [
            with_value(w, moved[w[12:]]) if w[12:] in moved else w for w in task["words"].split()
        ]
        if i + 1 < len(NAMES):
            link = f"0101{code + 1024 * (i + 1):08x}0010"
            words[-4:-2] = [link, f"0101{len(words) // 2 - 1:08x}0014"]
        tasks.append(
            task
            | {
                "index": i,
                "op_idx": i + 1,
                "address": hex(code + 1024 * i),
                "words": " ".join(words),
            }
        )
    layers.append(
        {"name": "OutputOperator:y", "op": "OutputOperator", "device": "cpu", "inputs": [3]}
    )

    graph = {"inputs": [0], "outputs": [3], "layers": layers, "tensors": tensors}
    header = {
        "rkre": 1,
        "soc": "rk3588",
        "unknown": ["syncs"],
        "graph": graph,
        "data": {"file": side.name, "id": "0" * 16},
    }
    sizes = {given: len(contents), working: 8192, code: 4096, code + 4096: 4096}
    buffers = [
        {"event": "buffer", "id": i, "handle": i, "flags": 8, "address": hex(at), "size": size}
        for i, (at, size) in enumerate(sizes.items(), 1)
    ]
    data = {"event": "data", "buffer": 1, "by": "cpu", "extents": [[0, len(contents), 24]]}
    job = {
        "event": "submit",
        "id": 0,
        "flags": submit["flags"],
        "timeout": 6000,
        "core_mask": 1,
        "task_buffer": 4,
        "task_number": 3,
        "tasks": 3,
        "slots": [[0, 3], *[[0, 0]] * 4],
    }
    return write_lines(path, [header, *buffers, data, job, *tasks, {"event": "end"}])


def edit(path, layer, offset, change):
    """Rewrites a register in the task of that layer."""
    lines = read_lines(path)
    [task] = (line for line in lines if line.get("op_idx") == layer)
    words = task["words"].split()
    task["words"] = " ".join(
        with_value(w, change(int(w[4:12], 16))) if int(w[12:], 16) == offset else w for w in words
    )
    return write_lines(path, lines)
