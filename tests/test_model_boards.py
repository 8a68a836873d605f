"""The software NPU reproduces what other people's boards wrote, bit for bit."""

import re

import numpy as np
from npu_bare import from_cube, npu_fixture  # noqa: F401
from npu_tasks import BIAS, WEIGHTS, convolution, result, run_words, write
from numpy.testing import assert_array_equal
from support import PUBLIC, needs_shared

pytestmark = needs_shared
ORK = PUBLIC / "oRKLLM+ork-driver"


def hex_words(text):
    return np.array([int(word, 16) for word in re.findall(r"[ x]([0-9a-f]{8})\b", text)], np.uint32)


def gems(path):
    """The buffers of a gemhex dump, by number."""
    found = re.findall(r"^Gem (\d+)\n((?:\[[0-9a-f]+\] = .*\n)+)", path.read_text(), re.M)
    return {int(number): hex_words(rows) for number, rows in found}


def ork_blocks(name, tag):
    text = (ORK / name).read_text()
    return [hex_words(rows) for rows in re.findall(rf"--- {tag} .*\n((?:\s+\[\d+\].*\n)+)", text)]


def one_task(words):
    """The words up to the first start word."""
    words = [int(word) for word in words.view(np.uint64)]
    return words[: [word >> 48 for word in words].index(0x81) + 1]


def patched(words, values):
    return [write(w & 0xFFFF, values[w & 0xFFFF]) if w & 0xFFFF in values else w for w in words]


def assert_done(outcome):
    assert (outcome.end, outcome.reason) == ("done", "")


def test_int8_product_of_wtwver(npu):
    buffers = gems(PUBLIC / "wtwver+npu/matmul2.txt")
    npu.clear()
    npu.put(0xFFFE8000, buffers[4])
    npu.put(0xFFFEC000, buffers[3])
    c = npu.map(0xFFFEA000, 4096).view(np.uint32)
    assert_done(run_words(npu, [one_task(buffers[1])]))
    assert np.count_nonzero(buffers[6]) == 128
    assert_array_equal(c[:128], buffers[6][:128])


def test_fp16_product_of_ork(npu):
    (weights,) = ork_blocks("cap_M8_N64_full.weights_and_scratch.dump", "handle 2")
    (scratch,) = ork_blocks("cap_M8_N64_full.weights_and_scratch.dump", "handle 3")
    npu.clear()
    npu.put(0xFFFF1000, weights)
    ours = npu.put(0xFFFF0000, np.full(256, 0x0D80, np.uint16))
    task = ork_blocks("cap_M8_N64.head.dump", "regcmd")[2]
    assert_done(run_words(npu, [one_task(task)]))
    # The board's own output was overwritten, but a transposed copy was left.
    boards = scratch[416:672].view(np.uint16).reshape(64, 1, 8)
    assert_array_equal(from_cube(ours[0x280:], np.uint16, (64, 1, 8)), boards)


def test_multiplication_of_ork(npu):
    """Only the last of eight tasks was kept. The others are the same at lower addresses."""
    (scratch,) = ork_blocks("cap_M8_N64_full.weights_and_scratch.dump", "handle 3")
    (final,) = ork_blocks("cap_M8_N64.tail.dump", "handle 6")
    last = one_task(hex_words((ORK / "gemm_mul_f16_task13_perchan_mul_sdp.words").read_text()))
    npu.clear()
    ours = npu.put(0xFFFF0000, scratch).view(np.uint32)
    ours[128:384] = 0x55555555
    for back in range(8):
        moves = {0x4020: (0x580, 128), 0x5018: (0xA00, 128), 0x5038: (0x1E0, 32)}
        places = {offset: 0xFFFF0000 + at - back * step for offset, (at, step) in moves.items()}
        assert_done(run_words(npu, [patched(last, places) if back else last]))
    assert_array_equal(ours[128:384], scratch[128:384])
    rows = final[:256].view(np.uint16).reshape(8, 64)
    assert_array_equal(ours[128:384].view(np.uint16).reshape(64, 8).T, rows)


def test_doubling_of_phhusson(npu):
    """A packed image through a convolution and then BS."""
    buffers = gems(PUBLIC / "phhusson+rknpu-reverse-engineering/dump-x2")
    npu.clear()
    places = {1: 0xFFF0E000, 2: 0xFFC60000, 5: 0xFFC68000}
    for number, address in places.items():
        npu.put(address, buffers[number])
    scratch = npu.put(0xFFD50000, np.zeros_like(buffers[4])).view(np.uint32)
    final = npu.put(0xFFBC0000, np.zeros_like(buffers[6])).view(np.uint32)
    assert_done(npu.kick(places[2], int(buffers[3][6]) + 4, tasks=2))
    assert_array_equal(scratch, buffers[4])
    assert_array_equal(final, buffers[6])


def test_int8_depthwise_of_mesa(npu):
    """The regcmd was not kept. Its numbers follow from the tensors' scales and zero points."""
    folder = PUBLIC / "gregordinary+rocket-userspace/teflon-dw"
    data = {
        name: np.fromfile(folder / f"mesa-{name}-000-000.bin", np.uint8)
        for name in ("input", "weights", "biases", "output")
    }
    x = from_cube(data["input"], np.int8, (64, 8, 8))
    task = convolution(npu, x, np.zeros((64, 3, 3)), "int8", "int8", pad=(1, 1))
    npu.buffers[WEIGHTS][: data["weights"].size] = data["weights"]
    npu.put(BIAS, data["biases"])
    task.raw({0x4040: 0x20150}).set(BRDMA_DATA_USE=1, BS_BASE_ADDR=BIAS, OD_BYPASS=0, OW_OP=0x80)
    task.set(CNA__PAD_VALUE=0x7E, OUT_CVT_SCALE=17675, OUT_CVT_SHIFT=22, OUT_CVT_OFFSET=5 - 0x80)
    assert_array_equal(result(npu, task), from_cube(data["output"], np.int8, (64, 8, 8)))
