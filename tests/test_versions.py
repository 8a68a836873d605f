"""Each format's sample of version 1 opens, and a file of a later version is refused by name."""

import json
import shutil

import pytest
from support import ROOT, rkre, rkre_error, rkre_json

SAMPLES = ROOT / "tests" / "samples"
PAD = ["--field", "CNA_PAD_CON0.PAD_TOP"]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("jobs") / "job.jsonl" for _ in range(2)]
    for m, path in zip((4, 64), paths, strict=True):
        shape = ("-m", m, "-k", 32, "-n", 32, "--layout", "normal")
        rkre("synth", "--dtype", "int8", *shape, "--seed", 1, "-o", path)
    return paths


# The sample, its mark of version 1, and the command that reads FILE. test_sweep.py has the sweep's.
READERS = [
    ("capture-1.jsonl", '"rkre":1', "dump FILE"),
    ("listing-1.s", ".rkre 1", "dump FILE"),
    ("listing-2.s", ".rkre 2", "dump FILE"),
    ("selftest-1.jsonl", '"rkre_selftest":1', "selftest --import FILE -o OUT"),
    ("fuzz-1.journal", '"rkre_fuzz":1', f"fuzz A {' '.join(PAD)} --journal FILE"),
    ("deny-list-1.txt", "deny-list 1", f"fuzz A {' '.join(PAD)} --deny FILE"),
    ("log-1.jsonl", '"rkre_log":1', "run --baseline FILE true"),
    ("accept-list-1.txt", "accept-list 1", "run --baseline FILE true"),
    ("allow-list-1.txt", "allow-list 1", "diff --only words --allow-file FILE A B"),
]


@pytest.mark.parametrize(("sample", "mark", "command"), READERS, ids=[r[0] for r in READERS])
def test_version_1_opens_and_version_9_is_refused(sample, mark, command, jobs, tmp_path):
    file = tmp_path / sample
    shutil.copy(SAMPLES / sample, file)
    names = {"FILE": file, "A": jobs[0], "B": jobs[1], "OUT": tmp_path}
    words = [names.get(word, word) for word in command.split()]
    rkre(*words)
    text = (SAMPLES / sample).read_text()
    assert mark in text
    file.write_text(text.replace(mark, mark[:-1] + "9", 1))
    message = rkre_error(*words).replace(str(tmp_path), "")
    assert sample in message and "9" in message


def test_a_list_with_no_version_is_of_version_1(jobs, tmp_path):
    lines = (SAMPLES / "deny-list-1.txt").read_text().splitlines(keepends=True)
    (tmp_path / "deny").write_text("".join(lines[1:]))
    trials = rkre_json("fuzz", jobs[0], *PAD, "--deny", tmp_path / "deny")
    assert [trial["effect"] == "denied" for trial in trials] == [True, True, False, False, False]


def test_one_kind_of_list_is_not_taken_for_the_other(jobs):
    assert "deny-list" in rkre_error("diff", "--allow-file", SAMPLES / "deny-list-1.txt", *jobs)


def test_a_dictionary_of_version_1_opens_and_one_of_version_9_is_refused(tmp_path):
    folder = shutil.copytree(SAMPLES / "dictionary-1", tmp_path / "dict")
    assert not list(folder.rglob("soc.json"))
    command = ("synth", "--soc", "rk3568", "--dict", folder, "-m", 9, "-k", 64, "-n", 32, "--check")
    for dtype in ("fp16", "int8"):
        rkre(*command, "--dtype", dtype)
    file = folder / "rk3568" / "registers.json"
    file.write_text(file.read_text().replace('"format": 1', '"format": 9', 1))
    message = rkre_error(*command)
    assert "registers.json" in message and "format" in message


def test_names_that_were_corrected_keep_their_bits_in_a_listing_of_version_1(tmp_path):
    """The sample is what the first release lists for this GEMM."""
    shape = ("--dtype", "int8", "--layout", "native", "-m", 5, "-k", 32, "-n", 32)
    rkre("synth", "--soc", "rk3568", *shape, "-o", tmp_path / "job.jsonl")
    rkre("diff", "--only", "words", SAMPLES / "listing-1-rk3568.s", tmp_path / "job.jsonl")


@pytest.mark.parametrize("soc", ["rk3568", "rk3576"])
def test_every_alias_names_its_register(soc):
    registers = json.loads((ROOT / "dict" / soc / "registers.json").read_text())["registers"]
    own = {register["name"] for register in registers}
    for register in registers:
        alias = register.get("alias")
        if not alias or (alias["name"] in own and alias["name"] != register["name"]):
            continue
        fields = [f"{field['name']}=0" for field in alias["fields"]]
        (answer,) = rkre_json("reg", "--soc", soc, alias["name"], *fields or ["0"])
        assert answer["register"] == register["offset"]
