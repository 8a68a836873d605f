"""Writes tasks in other projects' formats, and in the ways that people paste hex."""

import json
import struct

from support import ROOT, rkre_json


def words_of(path, *options, **how):
    """The words of each task that runs."""
    tasks = rkre_json("dump", *options, path, **how)
    return [[int(word, 16) for word in task["words"].split()] for task in tasks]


def word(offset, value):
    return (0x100 << (offset >> 12) | 1) << 48 | value << 16 | offset


def parts(entry):
    """Target, offset and value."""
    return entry >> 48, entry & 0xFFFF, entry >> 16 & 0xFFFFFFFF


def raw(words):
    return struct.pack(f"<{len(words)}Q", *words)


def halves(data):
    return list(struct.unpack(f"<{len(data) // 4}I", data))


def rows(items, width):
    return [(at, items[at : at + width]) for at in range(0, len(items), width)]


def lines(texts):
    return "".join(f"{text}\n" for text in texts)


def record(amount, address, status=0):
    return struct.pack("<8IQ", 0, 0, 0xD, 0x300, 0x1FFFF, status, amount, 0, address)


def c_array(words):
    body = lines(
        f"    0x{entry:016X}ULL, /* {i}: reg 0x{entry & 0xFFFF:04x} */ // was 0x0201000000001040"
        for i, entry in enumerate(words)
    )
    head = f"/* 4x32x32,\n * at 0xffff0000 */\nstatic const uint64_t cmd[{len(words)}] = {{\n"
    return head + body + "};\n"


def row_of(items, form, separator=" "):
    return separator.join(format(item, form) for item in items)


def gloss(data):
    return "".join(chr(byte) if 32 <= byte < 127 else "." for byte in data)


PASTES = {
    "bare": lambda w: lines(f"{x:016x}" for x in w),
    "one line": lambda w: row_of(w, "#018x"),
    "upper case": lambda w: lines(f"0X{x:016X}" for x in w),
    "unpadded": lambda w: lines(f"{x:x}" for x in w),
    "python hex": lambda w: str([hex(x) for x in w]),
    "python decimal": str,
    "rust": lambda w: lines(f"    0x{x:019_x}," for x in w),
    "c array": c_array,
    "c halves": lambda w: (
        "#define N 224\nuint32_t r[N] = { "
        + lines(row_of(row, "#x", "u, ") + "u," for _, row in rows(halves(raw(w)), 8))
        + "};"
    ),
    "c bytes": lambda w: lines(row_of(row, "#04x", ", ") + "," for _, row in rows(raw(w), 12)),
    "assignments": lambda w: lines(f"ops[{i}] = {x:#018x};" for i, x in enumerate(w)),
    "halves": lambda w: lines(f"{x:#010x}" for x in halves(raw(w))),
    "halves on one line": lambda w: row_of(halves(raw(w)), "08x"),
    "high half first": lambda w: lines(f"{x >> 32:08x} {x & 0xFFFFFFFF:08x}" for x in w),
    "named halves": lambda w: lines(f"lo={x & 0xFFFFFFFF:08x} hi={x >> 32:08x}" for x in w),
    "titles": lambda w: (
        "Regcmd of 2024-08-28, at 0xffffa8c0 (driver 20231018)\n\n"
        + lines(f"{x:#010x}\n" for x in halves(raw(w)))
        + "end of dump: status 0x00000300\n"
    ),
    "markdown": lambda w: "## It hangs\n> ```\n" + lines(f"> {x:016x}" for x in w) + "> ```\n",
    "dmesg": lambda w: lines(
        f"[ {12345 + i}.{i:06}] RKNPU fdab0000.npu: cmd[{i:3}]: {x:#010x}"
        for i, x in enumerate(halves(raw(w)))
    ),
    "syslog": lambda w: lines(f"Aug 28 06:11:22 rock5b app[1234]: {x:016x}" for x in w),
    "logcat": lambda w: lines(
        f"08-28 06:11:22.123  4321  4321 I npu     : {row_of(row, '08x')}"
        for _, row in rows(halves(raw(w)), 4)
    ),
    "colours": lambda w: lines(f"\x1b[1;32m{x:#018x}\x1b[0m\x1b[K" for x in w),
    "counted": lambda w: lines(f"#{i} {x:#018x}" for i, x in enumerate(w)),
    "offsets": lambda w: lines(f"{8 * i:#06x} {x:#018x}" for i, x in enumerate(w)),
    "columns": lambda w: lines("{:#018x} {:#06x} {:#06x} {:#x}".format(x, *parts(x)) for x in w),
    "commentary": lambda w: lines(f"{x:016x}  ; value 0x{parts(x)[2]:08x}" for x in w),
    "csv": lambda w: "index,word\n" + lines(f'{i},"{x:#018x}"' for i, x in enumerate(w)),
    "gdb": lambda w: lines(
        f"{0x7FF7FF0000 + 8 * at:#x} <regcmd+{8 * at}>:\t" + row_of(row, "#018x", "\t")
        for at, row in rows(w, 2)
    ),
    "od": lambda w: lines(f"{4 * at:08x} {row_of(r, '08x')}" for at, r in rows(halves(raw(w)), 4)),
    "xxd": lambda w: lines(f"{at:08x}: {r.hex(' ', -2)}  {gloss(r)}" for at, r in rows(raw(w), 16)),
    "xxd -g4": lambda w: lines(
        f"{at:08x}: {r.hex(' ', -4)}  {gloss(r)}" for at, r in rows(raw(w), 16)
    ),
    "xxd -e": lambda w: lines(
        f"{at:08x}: {row_of(halves(r), '08x')}  {gloss(r)}" for at, r in rows(raw(w), 16)
    ),
    "xxd -e -g8": lambda w: lines(
        f"{8 * at:08x}: {row_of(r, '016x')}  {gloss(raw(r))}" for at, r in rows(w, 2)
    ),
    "bytes of each word": lambda w: lines(row.hex() for _, row in rows(raw(w), 8)),
    "rust with types": lambda w: lines(f"    0x{x:019_x}_u64," for x in w),
    "assembler": lambda w: lines(f"    dq {x:016X}h" for x in w),
    "urls": lambda w: lines(f"file:///src/npu.c:12 {x:016x}" for x in w),
    "pointers": lambda w: lines(
        f"{0x7F8A001000 + 8 * at:016x} {row_of(r, '016x')}" for at, r in rows(w, 2)
    ),
    "xxd -p": lambda w: lines(row.hex() for _, row in rows(raw(w), 30)),
    "hexdump -C": lambda w: lines(
        f"{at:08x}  {row[:8].hex(' ')}  {row[8:].hex(' ')}  |{gloss(row)}|"
        for at, row in rows(raw(w), 16)
    ),
}


def tgt_log(words):
    form = "rknpu cap: [{:3}] tgt={:04x} reg={:04x} val={:08x}"
    return lines(form.format(i, *parts(entry)) for i, entry in enumerate(words))


def lsb_listing(words):
    noise = [0x3C003C003C003C00, 0x0101010101010101, 0xBF3277A900000000, 0]
    return lines(
        f"[{0xFFEF0000 + 8 * i:08x}] lsb {x:016x} - paddr {parts(x)[2]:08x}, {x >> 48:04x}"
        for i, x in enumerate(noise + words + noise)
    )


def emit_text(words):
    """As Mesa's decode.py prints, with the names of our dictionary."""
    text = (ROOT / "dict" / "rk3588" / "registers.json").read_text()
    registers = {int(r["offset"], 16): r for r in json.loads(text)["registers"]}
    out = ["lxml not found, skipping validation"]
    for target, offset, value in map(parts, words):
        if offset in (0x3030, 0x40C4):
            out.append(f"{target:x} {offset:x} {value:x}")
            continue
        if target != word(offset, 0) >> 48:
            out.append(f"WARNING: target {target:#x} doesn't match register's domain 0x100")
        name, terms = registers[offset]["name"], []
        for field in registers[offset].get("fields", []) if offset != 8 else []:
            bits = [int(bit) for bit in field["bits"].split(":")]
            if number := (value & (2 << bits[0]) - 1) >> bits[-1]:
                terms.append(f"{name}_{field['name']}({number})")
        if offset == 8:
            terms = [f"{name}_RESERVED_0({value >> 1})", f"{name}_OP_EN({value & 1})"]
        out.append(f"EMIT(REG_{name}, {' | '.join(terms) or '0x0'});")
    return lines(out)


def gem_dump(buffers):
    out = ["drm name is rknpu - 20231018 - RKNPU driver"]
    for number, data in enumerate(buffers, 1):
        out += [f"gem open got 0 {number} {len(data)}", f"Gem {number}"]
        out += [f"[{4 * at:08x}] = {row_of(row, '08x')}" for at, row in rows(halves(data), 4)]
    return lines(out)


def ork_block(tag, data):
    head = f"  --- {tag} ({len(data) // 4} u32 words) ---"
    padded = halves(data + bytes(-len(data) % 16))
    return [head, *(f"  [{at:03}] {row_of(row, '08x')}" for at, row in rows(padded, 4))]


def ork_log(words, buffers):
    """`buffers` maps addresses to contents: the task buffer first, then the regcmd."""
    out = ["[dump] OTHER ioctl fd=3 req=0xc0406400 -> 0", "init OK"]
    for handle, (address, data) in enumerate(buffers.items(), 1):
        out.append(
            f"[dump] MEM_CREATE handle={handle} size={len(data)} dma={address:#x} "
            f"obj=0xffff000108ab{handle:02}00 flags=0x40b"
        )
    out += [
        "[dump] === SUBMIT flags=0x5 timeout=6000 task_start=0 task_number=1 counter=1 prio=0 "
        "task_obj=0xffff000108ab0100 domain=0 base=0x0 core=0x1 fence=-1 ===",
        "  subcore[0]: task_start=0 task_number=1",
        f"  task[0]: flags=0x0 op_idx=0 enable=0xd int_mask=0x300 regcfg_amount={len(words) - 4} "
        f"regcfg_offset=0 regcmd_addr={list(buffers)[1]:#x}",
        *ork_block("regcmd", raw(words + words[:4])),
    ]
    for handle, (address, data) in enumerate(buffers.items(), 1):
        out += ork_block(f"handle {handle} (dma={address:#x} size={len(data)})", data)
    return lines(out)


class FlatBuffer:
    """Enough of a writer for a model: children follow their parents."""

    def __init__(self, root):
        self.data = bytearray(b"\0\0\0\0RKNN")
        self.refer(0, root)

    def refer(self, at, value):
        self.data += bytes(-len(self.data) % 4)
        struct.pack_into("<I", self.data, at, self.add(value) - at)

    def add(self, value):
        start = len(self.data)
        if isinstance(value, bytes):
            self.data += struct.pack("<I", len(value)) + value
            return start
        if isinstance(value, list):
            self.data += struct.pack("<I", len(value)) + bytes(4 * len(value))
            members = value
        else:
            offsets = [4 + 4 * list(value).index(k) if k in value else 0 for k in range(22)]
            self.data += struct.pack("<24H", 48, 4 + 4 * len(value), *offsets)
            start = len(self.data)
            self.data += struct.pack("<i", 48) + bytes(4 * len(value))
            members = value.values()
        for i, member in enumerate(members):
            if isinstance(member, int):
                struct.pack_into("<I", self.data, start + 4 + 4 * i, member)
            else:
                self.refer(start + 4 + 4 * i, member)
        return start


def rknn_model(tasks, platform=b"rk3588", version=6, repeat=1):
    regcmd, table = b"", b""
    for words in tasks:
        table += record(len(words) - 4, len(regcmd)) * repeat
        regcmd += raw(words)
    tensors = [{2: 9, 5: b"regcmd", 18: 1}, {2: 10, 5: b"task", 18: 2}] if tasks else []
    root = {2: [{0: tensors}], 7: b"2.3.2", 8: platform, 20: [{}, {0: regcmd}, {0: table}]}
    body = FlatBuffer(root).data
    return struct.pack("<8sQQ40x", b"RKNN", version, len(body)) + body
