"""The dictionaries, `rkre reg` and `rkre doc`."""

import json
import re
import shutil
import subprocess
import xml.etree.ElementTree as ET

import pytest
from support import PUBLIC, ROOT, needs_shared, rkre, rkre_error, rkre_json, write_lines

SOCS = sorted(path.parent.name for path in ROOT.glob("dict/*/registers.json"))
RUNNING = ["rk3588", "rk3576", "rk3568"]
MESA_XML = PUBLIC / "gregordinary+rockchip-npu-notes" / "registers.xml"
RULES_NG = "{http://nouveau.freedesktop.org/}"


def dictionary(soc):
    return json.loads((ROOT / "dict" / soc / "registers.json").read_text())


def bit_range(field):
    """(low, high) of a field of the dictionary."""
    bits = [int(bit) for bit in field["bits"].split(":")]
    return bits[-1], bits[0]


def decoded(*args):
    (answer,) = rkre_json("reg", *args)
    return {field["name"]: field["value"] for field in answer["fields"]}


def xml_registers(root):
    """{(domain, name, offset): [(field, low, high, type)]} of a rules-ng file."""
    return {
        (domain.get("name"), reg.get("name"), int(reg.get("offset"), 16)): [
            (
                field.get("name"),
                int(field.get("low", field.get("pos"))),
                int(field.get("high", field.get("pos"))),
                field.get("type"),
            )
            for field in reg.iter(RULES_NG + "bitfield")
        ]
        for domain in root.iter(RULES_NG + "domain")
        for reg in domain.iter(RULES_NG + "reg32")
    }


def without_reserved(fields):
    return sorted(field for field in fields if not field[0].startswith("RESERVED"))


@pytest.mark.parametrize("soc", SOCS)
def test_everything_has_a_meaning_and_a_source(soc):
    for register in rkre_json("reg", "--soc", soc):
        for entry in [register, *register["fields"]]:
            assert entry["meaning"].endswith("."), entry["name"]
            assert entry["evidence"], entry["name"]
            assert entry["inferred"] or "UNKNOWN" not in entry["name"], entry["name"]


@needs_shared
def test_names_and_bits_are_mesas():
    mesa_root, our_root = ET.parse(MESA_XML), ET.fromstring(rkre("doc", "-f", "xml").stdout)
    mesa, ours = xml_registers(mesa_root), xml_registers(our_root)
    added = ("SHARED_OPERAND", "BARRIER_CORES", "CORE_NUMBER")
    for key, fields in mesa.items():
        ours[key] = [f for f in ours[key] if f[0] not in added]
        assert without_reserved(ours.pop(key)) == without_reserved(fields), key
    assert [offset for _, _, offset in ours] == [0x3030, 0x40C4]
    for _, _, offset in ours:
        assert "not in Mesa's" in rkre("reg", hex(offset)).stdout.replace("\n ", "")
    targets = [[v.attrib for v in root.iter(RULES_NG + "value")] for root in (mesa_root, our_root)]
    assert targets[0] == targets[1]


def test_reg_decodes_a_value():
    text = rkre("reg", "0x1040", "0xb1").stdout
    for part in ["CNA_CBUF_CON0", "WEIGHT_BANK = 11", "DATA_BANK = 1", "Disputed:", "Evidence:"]:
        assert part in text
    assert max(map(len, text.splitlines())) <= 100
    assert "SURF_STRIDE = -3" in rkre("reg", "0x1080", "0x0ffffffd").stdout
    assert "IN_PRECISION = 2 (fp16)" in rkre("reg", "0x100c", "0x120").stdout
    assert "CHANNEL = 31 (32)" in rkre("reg", "0x403c", "0x1f001f").stdout
    assert "Bits 0x80000000 are set" in rkre("reg", "0x1040", "0x800000b1").stdout


@pytest.mark.parametrize(
    "args",
    [
        ["CNA_CBUF_CON0", "177"],
        ["reg_cna_cbuf_con0", "0xB1"],
        ["cbuf_con0", "b1"],
        ["1040", "000000b1"],
        ["0201000000b11040"],
        ["0x201000000b11040"],
        ["0x1040", "weight_bank=11", "DATA_BANK=1"],
        ["0x1040", "0xb4", "DATA_BANK=1"],
    ],
)
def test_reg_takes_what_people_type(args):
    (answer,) = rkre_json("reg", *args)
    assert (answer["register"], answer["word"]) == ("0x1040", "0201000000b11040")


def test_reg_knows_fields_words_and_socs():
    assert decoded("DATA_BANK", "0xb1") == {"DATA_BANK": 1}
    assert decoded("0x100c", "IN_PRECISION=fp16")["IN_PRECISION"] == 2
    assert decoded("0x6070", "DST_BASE_ADDR=0x1230") == {"DST_BASE_ADDR": 0x123}
    assert decoded("--soc", "rk3576", "0x1088", "0x1000") == {"FEATURE_BASE_ADDR": 0x1000}
    assert "starts CNA, CORE, DPU." in rkre("reg", "00810000000d0008").stdout
    assert "target 0x1001, but" in rkre("reg", "1001000000b11040").stdout


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["0x1234"], "0x1234"),
        (["NO_SUCH"], "NO_SUCH"),
        (["WIDTH"], "DPU_DATA_CUBE_WIDTH.WIDTH"),
        (["0x1040", "0x100000000"], "32 bits"),
        (["0x1040", "many"], "neither a number"),
        (["0x1040", "1", "2"], "given already"),
        (["0x1040", "DATA_BANK=16"], "4 bits"),
        (["0x1040", "BANK=1"], "no field 'BANK'"),
        (["0201000000001234"], "no known register"),
    ],
)
def test_reg_refuses(args, cause):
    assert cause in rkre_error("reg", *args)


@pytest.mark.parametrize("soc", SOCS)
def test_the_reference_in_docs_is_current(soc):
    fresh = rkre("doc", "--soc", soc).stdout
    is_current = fresh == (ROOT / "docs" / "isa" / f"{soc}.md").read_text()
    assert is_current, "run `make docs`"


@pytest.mark.parametrize("soc", SOCS)
def test_the_reference_is_whole(soc):
    text = rkre("doc", "--soc", soc).stdout
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    chapters = ["The word", "The trailer", "Chaining", "Submission", "Layouts"]
    chapters += ["Example program"] if soc in RUNNING else []
    registers = [register["name"] for register in dictionary(soc)["registers"]]
    assert {*chapters, "Hazards", "Disputes", "Still unknown", *registers} <= set(headings)
    anchors = [heading.lower().replace(" ", "-").replace("'", "") for heading in headings]
    assert len(set(anchors)) == len(anchors)
    assert set(re.findall(r"\]\(#(.*?)\)", text)) <= set(anchors)
    assert "{{" not in text


@pytest.mark.parametrize("soc", RUNNING)
def test_the_example_is_a_sound_gemm(soc, tmp_path):
    text = rkre("doc", "--soc", soc).stdout.split("\n## Example program")[1].split("\n## ")[0]
    words = re.findall(r"^\| \d+ \| `(\w{4}) (\w{8}) (\w{4})`", text, re.MULTILINE)
    path = tmp_path / "example.txt"
    path.write_text("".join("".join(word) + "\n" for word in words))
    summary = rkre("dump", "--brief", "--soc", soc, path).stdout
    assert (
        "fp16 convolution 1x1, 2x2x64 to 2x2x32" if soc == "rk3576" else "fp16 GEMM 4x64x32"
    ) in summary
    assert "warning:" not in rkre("lint", "--soc", soc, path).stdout


@pytest.mark.parametrize("soc", SOCS)
def test_the_header_packs_every_field(soc, tmp_path):
    prefix, checks = soc.upper(), []
    for register in dictionary(soc)["registers"]:
        checks.append(f"{prefix}_REG_{register['name']} == {register['offset']}")
        for field in register["fields"]:
            low, high = bit_range(field)
            name, ones = f"{prefix}_{register['name']}_{field['name']}", (2 << high - low) - 1
            checks += [f"{name}(-1) == {ones << low}u", f"{name}__GET({name}(1)) == 1"]
        if alias := register.get("alias"):
            checks.append(f"{prefix}_REG_{alias['name']}")
            checks += [
                f"{prefix}_{alias['name']}_{field['name']}__MASK" for field in alias["fields"]
            ]
    checks += [
        f"{prefix}_WORD(0x1040, 0xb1) == 0x0201000000b11040",
        f"{prefix}_START_WORD(0xd) == 0x00810000000d0008",
        f"{prefix}_AMOUNT(108) == {111 if soc == 'rk3568' else 0x37}",
        f"{prefix}_CNA_CONV_CON1_IN_PRECISION__FP16 == 2",
    ]
    rkre("doc", "--soc", soc, "-o", tmp_path)
    source = f'#include "{soc}.h"\n' + "".join(f'_Static_assert({c}, "");\n' for c in checks)
    compile_c(source, tmp_path)


def compile_c(source, folder):
    command = ["cc", "-std=c11", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-xc", "-"]
    subprocess.run(command, input=source, text=True, cwd=folder, check=True)


@pytest.mark.parametrize("soc", SOCS)
def test_the_xml_covers_every_bit_once(soc):
    registers = xml_registers(ET.fromstring(rkre("doc", "--soc", soc, "-f", "xml").stdout))
    assert len(registers) == len(dictionary(soc)["registers"])
    for key, fields in registers.items():
        bits = sorted(bit for _, low, high, _ in fields for bit in range(low, high + 1))
        assert bits in ([], list(range(32))), key


def test_text_of_a_dictionary_stays_text(tmp_path):
    hostile = "*/ oops /* <b>&amp; ]]> | `x` [a](http://example.invalid) ??/"
    changed = dictionary("rk3588")
    changed["registers"][0]["fields"][0]["meaning"] = hostile
    (tmp_path / "registers.json").write_text(json.dumps(changed))
    rkre("doc", "--dict", tmp_path, "-o", tmp_path / "out")
    compile_c('#include "rk3588.h"\n', tmp_path / "out")
    docs = ET.parse(tmp_path / "out" / "rk3588.xml").iter(RULES_NG + "doc")
    assert hostile in [doc.text for doc in docs]
    page = (tmp_path / "out" / "rk3588.html").read_text()
    assert "oops /* &lt;b&gt;&amp;amp; ]]&gt; | `x` [a](http://example.invalid)" in page


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_dictionary_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "rk3588").mkdir()
    for path in (ROOT / "dict/rk3588").glob("*.json"):
        (tmp_path / "rk3588" / path.name).write_text(path.read_text(), encoding, newline="\r\n")
    assert (
        rkre("reg", "--dict", tmp_path, "0x1040", "0xb1").stdout
        == rkre("reg", "0x1040", "0xb1").stdout
    )


def test_values_seen_come_from_captures(tmp_path):
    values = [0xB1, 0xA2, 0xA2, 0x80000084]
    tasks = [
        {"event": "task", "index": i, "amount": 1, "words": f"0201{value:08x}1040"}
        for i, value in enumerate(values)
    ]
    submit = {"event": "submit", "id": 0, "tasks": len(tasks)}
    lines = [{"rkre": 1, "soc": "rk3588"}, submit, *tasks, {"event": "end"}]
    capture = write_lines(tmp_path / "capture.jsonl", lines)
    text = rkre("doc", capture).stdout
    assert re.search(r"`DATA_BANK` .*\| 2, 1, 4 \|", text)
    assert "**Values seen in other bits:** 0x80000000" in text

    folder = shutil.copytree(ROOT / "dict" / "rk3588", tmp_path / "dict")
    rkre("doc", "--format", "seen", "-o", folder, capture)
    assert rkre("doc", "--dict", folder).stdout == text
    assert "no capture of this SoC" in rkre_error("doc", "--soc", "rk3576", capture)


def test_doc_refuses_an_unwritable_output(tmp_path):
    assert "missing/x.html" in rkre_error("doc", "-o", tmp_path / "missing" / "x.html")
    assert "pdf" in rkre_error("doc", "--format", "pdf")
