"""The RK3576 dictionary, against the vendor's compiled models and a capture from a board."""

import functools
import json
import os
import re

import pytest
from support import PUBLIC, ROOT, needs_shared, rkre_json, write_lines

pytestmark = needs_shared
LIVE = PUBLIC / "gahingwoo+linux-rk3576-npu"
REGISTERS = {
    int(register["offset"], 16): register
    for register in json.loads((ROOT / "dict/rk3576/registers.json").read_text())["registers"]
}


def body(task):
    """(offset, value) of each word before the trailer."""
    words = [int(word, 16) for word in task["words"].split()]
    return [(word & 0xFFFF, word >> 16 & 0xFFFFFFFF) for word in words if word & 0xF000]


@functools.cache
def model_tasks():
    models = [path for path in sorted(PUBLIC.rglob("*.rknn")) if b"RKNPU f2" in path.read_bytes()]
    return [body(task) for path in models for task in rkre_json("dump", path)]


def place(field):
    bits = [int(bit) for bit in field["bits"].split(":")]
    return bits[-1], (2 << bits[0] - bits[-1]) - 1


def quantities(writes):
    """By field name, for the blocks of a convolution; the first block's where names repeat."""
    result = {}
    for offset, value in sorted(dict(writes).items(), reverse=True):
        for field in REGISTERS[offset]["fields"]:
            low, ones = place(field)
            result[field["name"]] = (value >> low & ones) + (field["kind"] == "minus-one")
    return result


def test_a_live_task_differs_from_its_model_only_in_addresses():
    live = body(rkre_json("dump", LIVE / "rknpu_replay")[0])
    stored = body(rkre_json("dump", LIVE / "rknn" / "conv2d_rk3576.rknn")[0])
    assert [offset for offset, _ in live] == [offset for offset, _ in stored]
    differing = [a[0] for a, b in zip(live, stored, strict=True) if a != b]
    assert [REGISTERS[offset]["fields"][0]["kind"] for offset in differing] == ["address"] * 5


def test_nearly_every_register_in_use_has_a_name():
    used = {offset for writes in model_tasks() for offset, value in writes if value}
    named = [offset for offset in used if "UNKNOWN" not in REGISTERS[offset]["name"]]
    assert all(REGISTERS[offset]["evidence"] for offset in named)
    assert len(used) > 100
    assert len(named) >= 0.95 * len(used)


def test_every_bit_in_use_is_in_a_field():
    for offset, value in {write for writes in model_tasks() for write in writes}:
        fields = REGISTERS[offset]["fields"]
        known = sum(ones << low for low, ones in map(place, fields))
        assert not fields or not value & ~known, hex(offset)


@pytest.mark.parametrize(
    "claim",
    [
        "DATAOUT_ATOMICS == WIDTH * HEIGHT == DATAOUT_WIDTH * DATAOUT_HEIGHT",
        "DATAOUT_CHANNEL == CHANNEL == CHANNEL_WDMA",
        "depthwise or WEIGHT_BYTES == WEIGHT_BYTES_PER_KERNEL * WEIGHT_KERNELS",
        "16 * WEIGHT_GROUP_ATOMS == (WEIGHT_BYTES if depthwise else G * WEIGHT_BYTES_PER_KERNEL)",
        "SIZE_E_0 == SIZE_E_1 == SIZE_E_3 == (4 if depthwise else 2)",
        "SIZE_E_LAST - 1 == (CHANNEL - 1) // C2 % SIZE_E_0",
        "SURF_ADD == SIZE_E_0 * DST_SURF_STRIDE - WIDTH * HEIGHT",
        "DATAIN_ENTRIES == DATA_ENTRIES * DMA_HEIGHT",
        "DATAIN_ENTRIES <= 1024 * DATA_BANK_COUNT",
        "1024 * DATA_BANK_END <= WEIGHT_BASE < 1024 * WEIGHT_BANK_END",
        "FETCH_BASE // 1024 in range(DATA_BANK_END - DATA_BANK_COUNT, DATA_BANK_END)",
        "ARGB_IN or LINE_STRIDE == 4 * DATAIN_WIDTH == 4 * FULL_WIDTH_0 == 4 * ROW_WIDTH",
        "WIDTH == (PAD_LEFT + DATAIN_WIDTH + PAD_RIGHT - WEIGHT_WIDTH) // CONV_X_STRIDE + 1",
        "HEIGHT == (PAD_TOP + DATAIN_HEIGHT + PAD_BOTTOM - WEIGHT_HEIGHT) // CONV_Y_STRIDE + 1",
        "BS_MUL_OFF == (not BRDMA_GROUP_USE & 4 and not BRDMA_DATA_USE & 4)",
        "BS_MUL_GROUPED == bool(BRDMA_GROUP_USE & 4)",
        "DW_EN == DW_MODE == depthwise and ARGB_EN == bool(ARGB_IN)",
        "QD_EN == (not FLOAT_EN and not depthwise)",
    ],
)
def test_what_the_dictionary_says_holds_in_every_convolution(claim):
    convolutions = [quantities(writes) for writes in model_tasks() if 0x1014 in dict(writes)]
    assert len(convolutions) > 300
    for task in convolutions:
        group, lanes = (16, 8) if task["FLOAT_EN"] else (32, 16)
        assert eval(claim, {"depthwise": task["CONV_MODE"] == 1, "G": group, "C2": lanes}, task)


def labelled_capture(model, labels, folder):
    """The model's first task, as a capture with those labels."""
    task = rkre_json("dump", model)[0]
    record = {"event": "task", "amount": len(task["words"].split()) - 4, "words": task["words"]}
    header = {"rkre": 1, "soc": "rk3576", "labels": labels, "unknown": ["buffers", "addresses"]}
    submit = {"event": "submit", "flags": 1, "task_number": 1, "slots": [[0, 1]] * 5, "tasks": 1}
    write_lines(folder / f"{model.stem}.jsonl", [header, submit, record, {"event": "end"}])


def convolution_labels(name):
    """The shape of a model's first convolution, as rocket-userspace names its files."""
    plane = r"(?P<h>\d+)(x(?P<w>\d+))?"
    for pattern, fixed in [
        (rf"dw_c(?P<c_in>\d+)_k(?P<kernel>\d)_s(?P<stride>\d)_{plane}", {"depthwise": 1}),
        (rf"f16_ic(?P<c_in>\d+)_oc(?P<c_out>\d+)_k(?P<kernel>\d)_{plane}", {"size": 2}),
        (rf"(max|avg|res)_c(?P<c_in>\d+)_(k\ds\d_)?{plane}(_\w+)?", {"kernel": 3}),
    ]:
        if match := re.fullmatch(pattern, name):
            given = {key: int(value) for key, value in match.groupdict().items() if value}
            usual = {
                "c_out": given["c_in"],
                "w": given["h"],
                "stride": 1,
                "depthwise": 0,
                "size": 1,
            }
            return usual | fixed | given
    return None


@pytest.mark.skipif(not os.environ.get("RKRE_FULL"), reason="slow; set RKRE_FULL=1")
def test_learn_finds_the_shapes_in_their_fields(tmp_path):
    for model in (PUBLIC / "gregordinary+rocket-userspace").rglob("*.rknn"):
        if labels := convolution_labels(model.stem):
            labelled_capture(model, labels, tmp_path)
    learned = {entry["name"]: entry["formula"] for entry in rkre_json("learn", tmp_path)}
    expected = {
        "CNA_DATA_SIZE0.DATAIN_WIDTH": "w - 1",
        "CNA_DATA_SIZE0.DATAIN_HEIGHT": "h - 1",
        "CNA_DATA_SIZE1.DATAIN_CHANNEL": "c_in - 1",
        "CNA_DMA_CON1.LINE_STRIDE": "w * 4",
        "CNA_CONV_CON1.CONV_MODE": "depthwise",
        "CNA_CBUF_CON2.ROW_WIDTH": "w",
        "DPU_DATA_CUBE_CHANNEL.CHANNEL": "c_out - 1",
    }
    assert {name: learned[name] for name in expected} == expected
