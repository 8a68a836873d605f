"""`rkre probe`, on a stand-in runtime and on the vendor's."""

import json
import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import (
    BUILD,
    PUBLIC,
    RKRE,
    RUNTIME,
    SHARED,
    needs_runtime,
    needs_shared,
    read_lines,
    rkre,
    rkre_error,
    rkre_json,
    write_lines,
)
from vendor import build_stand_in, older_runtime

ADDRESS_REGISTERS = {"0010", "1070", "1110", "4020"}


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    return build_stand_in(tmp_path_factory.mktemp("runtime"))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


def shape(runtime, m, k=32, n=32, dtype="int8"):
    return "--runtime", runtime, "--dtype", dtype, "-m", m, "-k", k, "-n", n


def events(capture, kind):
    return [line for line in read_lines(capture) if line.get("event") == kind]


def test_a_capture_is_labelled_and_the_verdict_names_its_oracle(stand_in, out):
    options = ("--b-layout", "native", "--core-mask", 2, "-o", out)
    done = rkre("probe", *shape(stand_in, 4, 64), *options)
    assert "128 of 128 results match the CPU's (oracle: model)" in done.stdout
    header = read_lines(out)[0]
    assert (header["source"], header["device"]) == ("probe", "virtual")
    layouts = {"ac_native": 0, "b_native": 1, "core_mask": 2}
    assert header["labels"] == {"m": 4, "k": 64, "n": 32, "dtype": 0, "bits": 8, **layouts}
    assert events(out, "buffer")[0]["role"] == "regcmd"
    assert "not checked" in rkre("probe", *shape(stand_in, 15), "--no-compute", "-o", out).stdout


def test_a_wrong_product_is_a_finding_only_with_check(stand_in, out):
    [report] = rkre_json("probe", *shape(stand_in, 15), "-o", out)
    assert (report["result"], report["wrong"], report["checked"]) == ("wrong", 1, 480)
    assert report["detail"].startswith("C[1][2] is ")
    rkre("probe", *shape(stand_in, 15), "--check", "-o", out, status=1)
    [report] = rkre_json("probe", *shape(stand_in, 16), "--check", "-o", out, status=1)
    assert (report["result"], report["detail"]) == ("failed", "rknn_matmul_run returned -1")


def test_a_failed_submit_that_the_runtime_ignores_is_a_failure(stand_in, out, tmp_path):
    options = (*shape(stand_in, 113), "--check", "-o", out, "-c", tmp_path / "c.npy")
    [report] = rkre_json("probe", *options, status=1)
    assert report["result"] == "failed" and "failed to submit" in report["detail"]
    assert not (tmp_path / "c.npy").exists()


def save_operands(folder, m, k, n, dtype=np.int8):
    rng = np.random.default_rng(m)
    a, b = (rng.integers(-9, 9, size).astype(dtype) for size in ((m, k), (k, n)))
    np.save(folder / "a.npy", a)
    np.save(folder / "b.npy", b)
    files = [word for name in "abc" for word in (f"-{name}", folder / f"{name}.npy")]
    return a.astype(int) @ b.astype(int), files


def test_my_matrices_tell_the_shape_and_get_the_runtimes_product(stand_in, tmp_path):
    product, files = save_operands(tmp_path, 15, 64, 32)
    probe = ("probe", "--runtime", stand_in, "--dtype", "int8", *files)
    assert "int8 15x64x32" in rkre(*probe).stdout
    product[1, 2] += 1  # the stand-in's fault at this size
    assert np.array_equal(np.load(tmp_path / "c.npy"), product)
    assert "a.npy" in rkre_error(*probe, "-m", 4)
    assert "no product" in rkre_error(*probe, "--no-compute")
    assert "--fill index" in rkre_error(*probe, "--fill", "index")
    assert "-n" in rkre_error(*probe[:7], "-o", tmp_path / "out.jsonl")
    assert "a.npy" in rkre_error(*probe[:-1], tmp_path / "a.npy")


@needs_runtime
@pytest.mark.parametrize(("dtype", "layout"), [("int8", "normal"), ("fp16", "native")])
def test_the_vendor_multiplies_my_matrices(dtype, layout, tmp_path):
    product, files = save_operands(tmp_path, 8, 96, 64, {"int8": np.int8, "fp16": np.half}[dtype])
    rkre("probe", "--runtime", RUNTIME, "--dtype", dtype, "--layout", layout, "--check", *files)
    assert np.array_equal(np.load(tmp_path / "c.npy"), product)


def test_what_the_runtime_does_wrong_gets_one_line(stand_in, out):
    line = rkre_error("probe", *shape(stand_in, 4, k=33), "-o", out)
    assert "refused int8 4x33x32: rknn_matmul_create returned -5: K is" in line
    assert "\033" not in line
    line = rkre_error("probe", *shape(stand_in, 4), "--core-mask", 7, "-o", out)
    assert "rknn_matmul_set_core_mask returned -1" in line
    line = rkre_error("probe", *shape(stand_in, 13), "-o", out)
    assert "crashed on int8 13x32x32: signal 8" in line
    assert "no answer in 1 s" in rkre_error("probe", *shape(stand_in, 14), "--timeout=1", "-o", out)


def test_a_request_that_fails_leaves_the_old_capture(stand_in, tmp_path):
    folder = tmp_path / "captures"
    folder.mkdir()
    rkre("probe", *shape(stand_in, 4), "-o", folder / "out.jsonl")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert set(before) == {"out.jsonl", "out.jsonl.data"}
    for name in ("out.jsonl", "new.jsonl"):
        rkre_error("probe", *shape(stand_in, 4, k=33), "-o", folder / name)
        rkre_error("probe", *shape(stand_in, 13), "-o", folder / name)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_a_bad_library_or_output_gets_one_line(stand_in, out, tmp_path):
    def error(runtime, output=out):
        return rkre_error("probe", *shape(runtime, 4), "-o", output)

    assert error("absent.so") == "rkre: absent.so: No such file or directory"
    assert "not an ELF file" in error(__file__)
    assert "it has no rknn_matmul_create" in error(
        BUILD / "lib/rkre" / os.uname().machine / "librkre-virtual.so"
    )
    foreign = tmp_path / "foreign.so"
    image = bytearray(stand_in.read_bytes())
    image[18:20] = (243).to_bytes(2, "little")
    foreign.write_bytes(image)
    assert "foreign.so: built for an unsupported architecture" in error(foreign)
    assert "out.jsonl: cannot write: No such file" in error(stand_in, tmp_path / "no/out.jsonl")
    assert "cannot write: Is a directory" in error(stand_in, tmp_path)
    assert "not bf16" in rkre_error("probe", *shape(stand_in, 4, dtype="bf16"), "-o", out)
    assert "-n is required" in rkre_error("probe", *shape(stand_in, 4)[:-2], "-o", out)


def test_a_device_path_under_run_is_still_the_model(stand_in, out):
    probe = (RKRE, "probe", *shape(stand_in, 4), "-o", out, "--device")
    assert "(oracle: model)" in rkre("run", "--", *probe, "/dev/dri/card1").stdout
    assert "not rknpu or rocket" in rkre_error("run", "--", *probe, "/dev/dri/card0")


@needs_runtime
@pytest.mark.parametrize("dtype", ["fp16", "int8", "int4"])
@pytest.mark.parametrize(
    ("ac", "b"), [("normal", "normal"), ("native", "native"), ("native", "normal")]
)
def test_the_vendor_multiplies_as_the_cpu_does(dtype, ac, b, out):
    layouts = ("--ac-layout", ac, "--b-layout", b)
    m = 8 if dtype == "int4" else 200  # several tasks, except where that makes the vendor crash
    [report] = rkre_json("probe", *shape(RUNTIME, m, 2048, 128, dtype), *layouts, "-o", out)
    assert (report["result"], report["checked"], report["wrong"]) == ("recorded", m * 128, 0)
    roles = ["regcmd", "tasks", "a", "b", "c"] + ["b_packed"] * (b == "normal")
    assert [buffer["role"] for buffer in events(out, "buffer")] == roles


@needs_runtime
@pytest.mark.parametrize(
    "options",
    ["--soc rk3568", "--dma-heap", "--strict-cache", "--core-mask 4", "--driver-version 0.8.8"],
)
def test_the_vendor_on_other_devices(options, out):
    rkre("probe", *shape(RUNTIME, 12, 96, 64), *options.split(), "--check", "-o", out)


@pytest.mark.parametrize("version", ["1.5.2", "1.4.0"])
@pytest.mark.parametrize("dtype", ["fp16", "int8"])
def test_older_runtimes(version, dtype, out):
    rkre("probe", *shape(older_runtime(version), 8, 64, 64, dtype), "--check", "-o", out)
    assert read_lines(out)[0]["runtime"]["version"] == version and events(out, "task")


@needs_runtime
def test_the_vendors_own_faults(out):
    native = ("--layout", "native", "-o", out)
    [report] = rkre_json("probe", *shape(RUNTIME, 2, 32, 448), *native)
    assert report["result"] == "wrong" and events(out, "task")
    assert "signal 8" in rkre_error("probe", *shape(RUNTIME, 64, 8192, 64, "int4"), *native)


@needs_runtime
def test_index_marks_tell_every_element_of_b_apart(out):
    rkre("probe", *shape(RUNTIME, 1, 64, 64), "--fill", "index", "-o", out)
    side = Path(f"{out}.data").read_bytes()
    packed = {buffer["id"] for buffer in events(out, "buffer") if buffer["role"] == "b_packed"}
    extents = [event["extents"][0] for event in events(out, "data") if event["buffer"] in packed]
    low, high = (np.frombuffer(side, np.uint8, 4096, at) for _, _, at in extents if at >= 0)
    expected = np.arange(4096).reshape(2, 32, 2, 32).transpose(2, 0, 3, 1).ravel()
    assert np.array_equal(low + 256 * high.astype(int) - 1, expected)


@needs_runtime
@needs_shared
def test_a_model_runs_on_inputs_from_files(tmp_path, out):
    inputs = [np.arange(10, dtype=np.int8), np.linspace(0, 4.5, 10)]
    for number, values in enumerate(inputs):
        np.save(tmp_path / f"{number}.npy", values)
    probe = ("probe", "--runtime", RUNTIME, "--model", PUBLIC / "liej6799+rk3588/add.rknn")
    files = ("--input", tmp_path / "0.npy", "--input", tmp_path / "1.npy")
    rkre(*probe, *files, "--tensors", tmp_path, "-o", out)
    assert np.array_equal(np.load(tmp_path / "output0.npy"), [sum(inputs)])
    assert events(out, "task")
    assert "has 2 inputs, not 4" in rkre_error(*probe, *files, *files, "-o", out)
    np.save(tmp_path / "1.npy", np.zeros(3))
    assert "1.npy: 3 elements, where" in rkre_error(*probe, *files, "-o", out)


@needs_runtime
@pytest.mark.skipif(not shutil.which("strace"), reason="strace is absent")
def test_the_kernel_never_hears_of_a_real_node(tmp_path, out):
    log = tmp_path / "log"
    probe = map(str, (RKRE, "probe", *shape(RUNTIME, 4), "-o", out))
    subprocess.run(["strace", "-f", "-e", "trace=%file", "-o", log, *probe], check=True)
    assert "/dev/dri/card1" in log.read_text()
    assert set(re.findall(r'"/dev/[^"]*', log.read_text())) <= {'"/dev/null', '"/dev/urandom'}


def without_addresses(task):
    words = task["words"].split()
    return [word[:4] + word[12:] if word[12:] in ADDRESS_REGISTERS else word for word in words]


@needs_runtime
@needs_shared
@pytest.mark.parametrize("soc", ["rk3588", "rk3568"])
def test_the_words_are_the_corpus(soc, tmp_path):
    """Through sweep, which is the same probe with less starting up, and a few through probe."""
    with lzma.open(SHARED / "vendor-gemm" / f"{soc}.jsonl.xz", "rt") as lines:
        entries = list(map(json.loads, lines))
    if not os.environ.get("RKRE_FULL"):
        entries = [entry for entry in entries if entry["k"] * entry["n"] <= 1 << 19][::6]
    assert len({(entry["dtype"], entry["layout"]) for entry in entries}) == 4 + 2 * (
        soc == "rk3588"
    )
    shapes = write_lines(tmp_path / "shapes", [entry | {"tasks": 0} for entry in entries])
    rkre("sweep", "--soc", soc, "--runtime", RUNTIME, "--shapes", shapes, "-o", tmp_path)
    results = {line["name"]: line["result"] for line in read_lines(tmp_path / "sweep.journal")[1:]}
    for number, entry in enumerate(entries):
        name = "{dtype}-{layout}-{m}x{k}x{n}".format(**entry)
        assert results[name] == ("crashed" if "crashed" in entry else "recorded")
        if "crashed" in entry:
            continue
        capture = tmp_path / f"{name}.jsonl"
        if number % (10 if os.environ.get("RKRE_FULL") else 30) == 0:
            request = shape(RUNTIME, entry["m"], entry["k"], entry["n"], entry["dtype"])
            rkre("probe", "--soc", soc, *request, "--layout", entry["layout"], "-o", capture)
        [submit] = events(capture, "submit")
        assert submit["slots"] == entry["submit"]["subcore"], name
        ours = events(capture, "task")[: len(entry["tasks"])]
        assert [*map(without_addresses, ours)] == [*map(without_addresses, entry["tasks"])], name


@needs_runtime
def test_what_the_heap_held_before_changes_no_word(tmp_path):
    def words(name, **variables):
        values = ("--layout", "native", "-m", "2048..6000", "-k", "32..512:32", "-n", 32)
        options = ("--runtime", RUNTIME, *values, "--random", 8, "-o", tmp_path / name)
        rkre("sweep", *options, env=os.environ | variables)
        return [events(path, "task") for path in sorted((tmp_path / name).glob("*.jsonl"))]

    assert words("plain") == words("littered", MALLOC_PERTURB_="165")
