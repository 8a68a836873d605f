"""The ggml back end, judged by ggml's own test and by llama.cpp on the CPU.

GGML names ggml's source folder. test-backend-ops and llama-simple of that version are on PATH.
"""

import os
import re
import shutil
import struct
import subprocess

import numpy as np
import pytest
from support import BUILD, ROOT, rkre, rkre_json

GGML = os.environ.get("GGML")
pytestmark = [
    pytest.mark.skipif(not GGML, reason="GGML does not name ggml's headers"),
    pytest.mark.xdist_group("ggml"),
]
WIDTH, HIDDEN, LAYERS = 64, 160, 2


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


@pytest.fixture(scope="module")
def with_backend():
    subprocess.run(
        ["make", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", "ggml"], check=True
    )
    return os.environ | {"GGML_BACKEND_PATH": str(BUILD / "lib/libggml-rkre.so")}


def test_ggml_s_own_cases(with_backend):
    command = [program("test-backend-ops"), "test", "-b", "RKRE", "-o", "MUL_MAT"]
    done = subprocess.run(command, env=with_backend, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]
    passed, taken = map(int, re.search(r"(\d+)/(\d+) tests passed", done.stdout).groups())
    assert passed == taken > 100


def gguf_value(value):
    """Its type and its bytes."""
    if isinstance(value, list):
        items = [gguf_value(item) for item in value]
        return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(b for _, b in items)
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, np.int32):
        return 5, value.tobytes()
    return (
        (6, struct.pack("<f", value)) if isinstance(value, float) else (4, struct.pack("<I", value))
    )


def gguf_tensor(values, kind):
    if kind == "f32" or values.ndim == 1:
        return 0, values.astype("<f4").tobytes()
    if kind == "f16":
        return 1, values.astype("<f2").tobytes()
    blocks = values.reshape(-1, 32)
    scales = (abs(blocks).max(axis=1, keepdims=True) / 127).astype("<f2")
    steps = np.clip(np.round(blocks / scales), -127, 127).astype(np.int8)
    return 8, np.hstack([scales.view(np.int8), steps]).tobytes()


def write_llama(path, kind):
    """A Llama of random weights, whose tokens are words that tell their number."""
    words = [f"▁w{i}" for i in range(125)]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{i:02X}>" for i in range(256)), *words]
    keys = {
        "general.architecture": "llama",
        "llama.context_length": 256,
        "llama.embedding_length": WIDTH,
        "llama.block_count": LAYERS,
        "llama.feed_forward_length": HIDDEN,
        "llama.attention.head_count": 2,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [
            np.int32(t) for t in [2, 3, 3] + [6] * 256 + [1] * len(words)
        ],
    }
    shapes = {"token_embd": (len(tokens), WIDTH), "output_norm": (WIDTH,)}
    shapes["output"] = shapes["token_embd"]
    layer = {f"attn_{part}": (WIDTH, WIDTH) for part in ("q", "k", "v", "output")}
    layer |= {"attn_norm": (WIDTH,), "ffn_norm": (WIDTH,), "ffn_down": (WIDTH, HIDDEN)}
    layer |= {"ffn_gate": (HIDDEN, WIDTH), "ffn_up": (HIDDEN, WIDTH)}
    shapes |= {f"blk.{i}.{name}": shape for i in range(LAYERS) for name, shape in layer.items()}

    head, data = b"GGUF" + struct.pack("<IQQ", 3, len(shapes), len(keys)), b""
    for key, value in keys.items():
        code, packed = gguf_value(value)
        head += gguf_value(key)[1] + struct.pack("<I", code) + packed
    random = np.random.default_rng(1)
    for name, shape in shapes.items():
        values = random.normal(size=shape) / shape[-1] ** 0.5 if shape[1:] else np.ones(shape)
        if name == "output":
            values[: -len(words)] /= 100
        code, packed = gguf_tensor(values, kind)
        head += gguf_value(f"{name}.weight")[1]
        head += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape[::-1], code, len(data))
        data += packed + bytes(-len(packed) % 32)
    path.write_bytes(head + bytes(-len(head) % 32) + data)
    return path


@pytest.mark.parametrize("kind", ["f16", "f32", "q8_0"])
def test_a_llama_gives_the_cpu_s_tokens(kind, with_backend, tmp_path):
    model, capture = write_llama(tmp_path / "model.gguf", kind), tmp_path / "llama.jsonl"
    command = [program("llama-simple"), "-m", model, "-n", "12", "Hello"]
    on_cpu = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert len(set(re.findall(r"w\d+", on_cpu))) > 3
    env = with_backend | {"GGML_RKRE_DEVICE": "auto"}
    assert rkre("trace", "--virtual", "-o", capture, "--", *command, env=env).stdout == on_cpu
    assert rkre_json("lint", "--strict", capture) == []
    assert capture.read_text().count('"event":"submit"') >= 12 * (7 * LAYERS + 1)
