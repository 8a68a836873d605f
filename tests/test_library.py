"""The packing kernels on each architecture, and the Llama example against NumPy."""

import platform
import shutil
import struct
import subprocess

import numpy as np
import pytest
from support import BUILD, read_lines, rkre

LLAMA = BUILD / "examples" / "llama"
EMULATORS = {
    "aarch64": ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
    "armhf": ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf"],
}
DIM, HIDDEN, LAYERS, HEADS, KV_HEADS, VOCABULARY, CONTEXT = 72, 172, 3, 6, 2, 301, 48
HEAD = DIM // HEADS


@pytest.mark.parametrize(
    ("arch", "instructions"), [("x86_64", "SSE2"), ("aarch64", "NEON"), ("armhf", "")]
)
def test_packing_follows_the_index_formula(arch, instructions):
    program = BUILD / "tests" / arch / "pack_check"
    emulator = [] if arch == platform.machine() else EMULATORS.get(arch, ["absent"])
    if not program.exists() or (emulator and not shutil.which(emulator[0])):
        pytest.skip(f"no cross compiler or emulator for {arch}")
    done = subprocess.run([*emulator, program], capture_output=True, text=True, check=True)
    assert done.stdout.endswith(f"{instructions}: 432 cases, 0 wrong\n")


def write_checkpoint(path, shared):
    random = np.random.default_rng(5)

    def matrices(*shape):
        return random.normal(size=shape) / np.sqrt(shape[-1])

    def gains(*shape):
        return random.uniform(0.5, 1.5, size=shape)

    weights = {
        "embedding": matrices(VOCABULARY, DIM),
        "attention_norm": gains(LAYERS, DIM),
        "q": matrices(LAYERS, DIM, DIM),
        "k": matrices(LAYERS, KV_HEADS * HEAD, DIM),
        "v": matrices(LAYERS, KV_HEADS * HEAD, DIM),
        "o": matrices(LAYERS, DIM, DIM),
        "feed_norm": gains(LAYERS, DIM),
        "gate": matrices(LAYERS, HIDDEN, DIM),
        "down": matrices(LAYERS, DIM, HIDDEN),
        "up": matrices(LAYERS, HIDDEN, DIM),
        "final_norm": gains(DIM),
        "rotations": np.zeros((CONTEXT, HEAD)),
    }
    if not shared:
        weights["classifier"] = matrices(VOCABULARY, DIM)
    vocabulary = VOCABULARY if shared else -VOCABULARY
    header = struct.pack("<7i", DIM, HIDDEN, LAYERS, HEADS, KV_HEADS, vocabulary, CONTEXT)
    path.write_bytes(header + b"".join(w.astype("<f4").tobytes() for w in weights.values()))
    return weights


def cpu_logits(w, tokens):
    """The logits after every token, in one pass with no cache."""

    def norm(x, gain):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * gain

    def heads(x, rotated):
        x = x.reshape(len(tokens), -1, HEAD)
        if rotated:
            angles = np.outer(np.arange(len(tokens)), 1e4 ** (-np.arange(0, HEAD, 2) / HEAD))
            x = (x.view(complex) * np.exp(1j * angles)[:, None]).view(float)
        return np.repeat(x, HEADS // x.shape[1], axis=1)

    x = w["embedding"][tokens]
    for i in range(LAYERS):
        y = norm(x, w["attention_norm"][i])
        q, k, v = (heads(y @ w[name][i].T, name != "v") for name in "qkv")
        scores = np.tril(np.exp(np.einsum("thd,shd->hts", q, k) / np.sqrt(HEAD)))
        scores /= scores.sum(-1, keepdims=True)
        x = x + np.einsum("hts,shd->thd", scores, v).reshape(-1, DIM) @ w["o"][i].T
        y = norm(x, w["feed_norm"][i])
        gate = y @ w["gate"][i].T
        x = x + (gate / (1 + np.exp(-gate)) * (y @ w["up"][i].T)) @ w["down"][i].T
    return norm(x, w["final_norm"]) @ w.get("classifier", w["embedding"]).T


def llama(*args, status=0):
    done = subprocess.run([LLAMA, *map(str, args)], capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stderr
    return done


@pytest.mark.parametrize(("shared", "cores"), [(True, 1), (False, 3)])
def test_llama_prefill_and_decode_match_a_cpu_pass(tmp_path, shared, cores):
    weights = write_checkpoint(tmp_path / "model.bin", shared)
    prompt, steps, log = [1, 17, 250, 9, 33, 300, 4], 20, tmp_path / "logits.bin"
    text = " ".join(map(str, prompt))
    done = llama("-c", cores, "-n", steps, "-l", log, tmp_path / "model.bin", text)
    tokens = [int(token) for token in done.stdout.split()]
    logits = np.fromfile(log, "<f4").reshape(steps, VOCABULARY)
    expected = cpu_logits(weights, prompt + tokens[:-1])[len(prompt) - 1 :]
    assert np.abs(logits - expected).max() < 0.01 * expected.std()
    assert tokens == list(expected.argmax(-1))
    assert f"{steps * (7 * LAYERS + 1)} products" in done.stderr
    assert "oracle: model" in done.stderr


def test_llama_spells_text_with_a_tokenizer(tmp_path):
    write_checkpoint(tmp_path / "model.bin", False)
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{b:02X}>" for b in range(256))]
    pieces += [" ", "a", "b", "ab", " ab"]
    pieces += [f"[{i}]" for i in range(len(pieces), VOCABULARY)]
    records = (struct.pack("<fi", -i, len(p)) + p.encode() for i, p in enumerate(pieces))
    (tmp_path / "tokenizer.bin").write_bytes(struct.pack("<i", 6) + b"".join(records))
    numbers = f"1 {pieces.index(' ab')} {3 + ord('!')} {pieces.index('a')}"
    common = ["-n", 1, "-l"]
    llama(*common, tmp_path / "a", tmp_path / "model.bin", numbers)
    options = ["-t", tmp_path / "tokenizer.bin", *common, tmp_path / "b"]
    assert llama(*options, tmp_path / "model.bin", "ab!a").stdout.startswith("ab!a")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_llama_refuses_a_cut_checkpoint(tmp_path):
    path = tmp_path / "model.bin"
    write_checkpoint(path, True)
    path.write_bytes(path.read_bytes()[:100000])
    assert llama(path, status=2).stderr == f"llama: {path}: the file ends early\n"


def test_weights_reach_the_driver_once(tmp_path):
    """The recorder, not the library's own count, says that no product writes weights again."""
    write_checkpoint(tmp_path / "model.bin", True)
    capture = tmp_path / "llama.jsonl"
    program = [LLAMA, "-d", "/dev/dri/card1", "-n", 5, tmp_path / "model.bin"]
    rkre("trace", "--virtual", "--strict-cache", "-o", capture, "--", *program)
    events = read_lines(capture)[1:]
    first_job = next(i for i, event in enumerate(events) if event["event"] == "submit")
    arena = {e["id"] for e in events if e["event"] == "buffer" and e["size"] > 500000}
    touched = {e["buffer"] for e in events[first_job:] if e["event"] in ("data", "sync")}
    assert sum(event["event"] == "submit" for event in events) == 5 * (7 * LAYERS + 1)
    assert arena and touched and not arena & touched
    assert " 0 errors, 0 warnings" in rkre("lint", capture).stdout
