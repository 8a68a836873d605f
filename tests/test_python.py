"""The Python package, against the commands and against NumPy."""

import ctypes
import gc
import gzip
import re
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from operator_cases import convolve
from support import BUILD, ROOT, SHARED, needs_shared, read_lines, rkre_error, rkre_json, rkre_lint
from support import rkre as command

sys.path.insert(0, str(BUILD / "python"))
import rkre  # noqa: E402

BANK = "CNA_CBUF_CON0.DATA_BANK"
random = np.random.default_rng(7)


def integers(*shape, limit=128):
    return random.integers(-limit, limit, shape).astype(np.int8)


@pytest.fixture(scope="module")
def gemm(tmp_path_factory):
    """A capture of several tasks with its outputs, and its operands."""
    path = tmp_path_factory.mktemp("python") / "gemm.jsonl"
    a, b = integers(700, 1024), integers(1024, 32)
    assert rkre.synth(a=a, b=b, dtype="int8", check=True, output=path).report.tasks > 1
    return path, a, b


def test_tasks_are_those_of_the_file(gemm):
    recorded = [line for line in read_lines(gemm[0]) if line.get("event") == "task"]
    tasks = list(rkre.open(gemm[0]).tasks)
    assert [task.index for task in tasks] == [line["index"] for line in recorded]
    for task, line in zip(tasks, recorded, strict=True):
        words = [int(word, 16) for word in line["words"].split()]
        assert task.words == words and (task.submit, task.core, task.layer) == (0, 0, None)
        (value,) = [word >> 16 & 0xFFFFFFFF for word in words if word & 0xFFFF == 0x1040]
        assert task.fields[BANK] == task.fields["cbuf_con0.data_bank"] == value & 15
        assert task.fields["DPU_DATA_CUBE_CHANNEL.CHANNEL"] == 31
        assert task.quantities["DPU_DATA_CUBE_CHANNEL.CHANNEL"] == 32
        assert dict(task.fields)[BANK] == value & 15
    listed = command("dump", "--brief", gemm[0]).stdout
    assert all(task.summary in listed and task.summary in repr(task) for task in tasks)


def test_a_field_that_is_absent_is_never_zero(gemm):
    fields = rkre.open(gemm[0]).tasks[0].fields
    assert "NO_SUCH" not in fields and fields.get("NO_SUCH") is None
    with pytest.raises(KeyError, match="has no field 'NO_SUCH'"):
        fields["NO_SUCH"]
    with pytest.raises(KeyError, match="could be"):
        fields["PROC_PRECISION"]


def test_loops_do_not_disturb_each_other(gemm):
    capture = rkre.open(gemm[0])
    count = capture.summary.tasks
    pairs = [
        (one.index, other.index)
        for one in capture.tasks
        if rkre.lint(capture).passed
        for other in capture.tasks
    ]
    assert pairs == [(i, j) for i in range(count) for j in range(count)]
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: [task.words for task in capture.tasks], range(16)))
    assert all(words == seen[0] for words in seen)
    assert capture.tasks[-1].index == count - 1
    with pytest.raises(IndexError):
        capture.tasks[count]


def test_a_task_outlives_its_capture_and_its_file(gemm, tmp_path):
    for ending in ("", ".data"):
        shutil.copy(f"{gemm[0]}{ending}", tmp_path)
    with rkre.open(tmp_path / "gemm.jsonl") as capture:
        task = capture.tasks[0]
    shutil.rmtree(tmp_path)
    gc.collect()
    rows = task.quantities["DATAIN_HEIGHT"]
    assert np.array_equal(task.tensor("input"), gemm[1][:rows])
    with pytest.raises(ValueError, match="closed"):
        rkre.lint(capture)


def test_tensors(gemm):
    path, a, b = gemm
    capture, c = rkre.open(path), a.astype(np.int32) @ b
    assert np.array_equal(np.concatenate([task.tensor("output") for task in capture.tasks]), c)
    assert np.array_equal(capture.tensor("b"), b) and capture.tensor("c").dtype == np.int32
    assert capture.tasks[0].tensor("ew") is None
    with pytest.raises(rkre.Error, match="'nonsense' is not input"):
        capture.tensor("nonsense")


@pytest.mark.parametrize("dtype", ["int4", "bf16", "tf32", "fp16", "int16"])
def test_tensors_of_every_type(dtype):
    a, b = integers(1, 64, limit=8), integers(64, 64, limit=8)
    program = rkre.synth(a=a, b=b, dtype=dtype, check=True)
    assert program.passed and np.array_equal(program.result, a.astype(int) @ b)
    assert np.array_equal(program.capture.tensor("b"), b)


@pytest.mark.filterwarnings("ignore:the file does not allow checking syncs")
def test_lint_is_the_commands(tmp_path):
    listing = command(
        "dump", "--asm", rkre.synth(m=4, k=32, n=16, output=tmp_path / "g").capture.path
    )
    text, count = re.subn(r"\bDATA_BANK=1\b", "DATA_BANK=9", listing.stdout)
    (tmp_path / "bad.asm").write_text(text)
    found = rkre.lint(tmp_path / "bad.asm")
    assert count and found and found == rkre_lint(tmp_path / "bad.asm")
    assert found[0].severity in ("error", "warning") and found[0].rule in repr(found[0])
    assert not rkre.lint(tmp_path / "bad.asm", strict=True).passed
    assert rkre.lint(tmp_path / "bad.asm", ignore={each.rule for each in found}) == []
    with pytest.raises(rkre.Error, match='no rule is named "nope"'):
        rkre.lint(tmp_path / "g", ignore="nope")


def test_diff_is_the_commands(tmp_path):
    one, other = (rkre.synth(m=m, k=32, n=16, output=tmp_path / f"{m}").capture for m in (4, 5))
    found = rkre.diff(one, other, only="words")
    assert found == rkre_json("diff", "--only", "words", one.path, other.path, status=1)
    assert "Difference(CNA_DATA_SIZE0.DATAIN_HEIGHT: 4 -> 5)" in map(repr, found)
    assert not found.passed and rkre.diff(one, other, only="words", allow="*").passed
    assert rkre.diff(one, one) == []


def test_replay(gemm):
    capture = rkre.open(gemm[0])
    assert rkre.replay(capture).same and rkre.replay(capture, task=range(1)).same
    changed = rkre.replay(capture, set={"CNA_PAD_CON0.PAD_LEFT": 1})
    assert not changed.same and not changed and changed.oracle == "model"
    assert changed.verdicts == rkre_json(
        "replay", gemm[0], "--set", "CNA_PAD_CON0.PAD_LEFT=1", status=1
    )
    with pytest.raises(rkre.Error, match="unknown option 'tusk'"):
        rkre.replay(capture, tusk=1)
    with pytest.raises(rkre.Error, match="--task"):
        rkre.replay(capture, task=[])


def test_nothing_compared_is_not_the_same():
    result = rkre.replay(f"{ROOT}/tests/samples/listing-1.s")
    assert result.passed and not result.same


def test_errors_are_the_commands(tmp_path):
    with pytest.raises(rkre.Error) as caught:
        rkre.open(tmp_path / "absent é")
    assert f"rkre: {caught.value}" == rkre_error("dump", tmp_path / "absent é")
    with pytest.raises(rkre.Error, match="--dtype"):
        rkre.synth(m=1, k=1, n=1, dtype="fp7")
    with pytest.raises(ValueError, match="null"):
        rkre.open("a\0b")


def test_a_damaged_or_cut_capture_says_so(gemm, tmp_path):
    lines = gemm[0].read_text().splitlines(keepends=True)
    (tmp_path / "cut").write_text("".join(lines[:-1]))
    with pytest.warns(rkre.IncompleteWarning, match="stops short"):
        assert list(rkre.open(tmp_path / "cut").tasks)
    with pytest.warns(rkre.IncompleteWarning, match="stops short"):
        rkre.lint(tmp_path / "cut")
    (tmp_path / "bad").write_text("".join([*lines[:2], "{\n", *lines[2:]]))
    with pytest.raises(rkre.Error, match="bad: line 3"):
        list(rkre.open(tmp_path / "bad").tasks)


def test_the_dictionary():
    assert rkre.register(0x1040, 0xB1) == rkre_json("reg", "0x1040", "0xb1")[0]
    assert rkre.register(0x0201000000B11040).value == "0x000000b1"
    assert rkre.register("CBUF_CON0", set={"DATA_BANK": 4, "WEIGHT_BANK": 8}).value == "0x00000084"
    assert rkre.registers(soc="rk3576") == rkre_json("reg", "--soc", "rk3576")


@pytest.mark.parametrize("dtype", ["fp16", "int8", "int4", "bf16", "tf32", "int16"])
def test_matmul(dtype):
    a, b = integers(2, 5, 70, limit=8), integers(70, 33, limit=8)
    npu = rkre.Npu()
    for held in (b, np.asfortranarray(b), np.repeat(b, 2, 1)[:, ::2]):
        weights = npu.weights(held, dtype)
        assert np.array_equal(weights.matmul(a), a.astype(int) @ b)
    assert np.array_equal(weights.matmul(a[0, 0]), a[0, 0].astype(int) @ b)
    assert npu.info.oracle == "model" and npu.info.products == 4


def test_matmul_loses_no_value_in_silence():
    a, b = random.normal(size=(3, 40)), random.normal(size=(40, 9))
    assert np.allclose(rkre.Npu().weights(b).matmul(a), a @ b, atol=0.02)
    with pytest.raises(ValueError, match=r"b\[0, 1\] is 100000.0, which fp16 cannot hold"):
        rkre.Npu().weights([[1, 1e5]])
    weights = rkre.Npu().weights([[1, 2]])
    for wrong in (200, 0.5, np.nan):
        with pytest.raises(ValueError, match="int8 cannot hold"):
            weights.matmul([[wrong]])
    with pytest.raises(ValueError, match="shape"):
        weights.matmul([[1, 2]])
    weights.npu.close()
    with pytest.raises(ValueError, match="closed"):
        weights.matmul([[1]])


def test_the_prototypes_have_the_headers_arguments():
    headers = "".join(path.read_text() for path in (ROOT / "include/rkre").iterdir())
    declared = dict(re.findall(r"^RKRE_API [^(]*?rkre_(\w+)\(([^)]*)\)", headers, re.M))
    for name, (_, *arguments) in rkre._native.PROTOTYPES.items():
        count = 0 if declared[name] == "void" else declared[name].count(",") + 1
        assert len(arguments) == count, name


@needs_shared
def test_layers_are_those_of_the_command():
    for model in ("mobilenetv2_3588.rknn", "mobilefacenet.rknn"):  # containers 2 and 6
        path = next(SHARED.glob(f"networks/*/{model}"))
        capture = rkre.open(path)
        assert capture.layers == rkre_json("layers", path)
        counts = Counter(task.layer.index for task in capture.tasks)
        assert counts == {row.index: row.task_count for row in capture.layers if row.task_count}


def test_a_file_with_no_graph_has_no_layers(gemm):
    with pytest.raises(rkre.Error, match="gemm.jsonl"):
        _ = rkre.open(gemm[0]).layers


@needs_shared
def test_a_model_runs_on_my_input(tmp_path):
    model = next(SHARED.glob("networks/*/test_conv_c16.rknn"))
    shape = rkre.open(model).layers[0].outputs[0]
    x = random.normal(size=shape).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    command("replay", model, "--input", tmp_path / "x.npy", "--tensors", tmp_path)
    (output,) = rkre.replay(model, inputs=[x]).outputs
    assert output.any() and (output == np.load(tmp_path / "output0.npy")).all()


@needs_shared
def test_a_layer_s_output():
    model = rkre.open(next(SHARED.glob("networks/*/sub_after_first_relu.rknn")))
    x = random.normal(size=model.layers[0].outputs[0])
    last = [layer for layer in model.layers if layer.task_count][-1]
    (output,) = rkre.replay(model, inputs=[x]).outputs
    assert output.any() and np.array_equal(model.layer_output(last, [x]), output)
    with pytest.raises(rkre.Error, match="no-such-layer"):
        model.layer_output("no-such-layer")


def test_fused_products():
    a, b = random.normal(size=(5, 40)), random.normal(size=(40, 9))
    bias, residual = random.normal(size=9), random.normal(size=(5, 9))
    npu = rkre.Npu(plan="least-traffic")
    got = npu.weights(b, bias=bias, activation="relu", narrow=True).matmul(a, residual)
    assert got.dtype == "float16" and np.allclose(got, (a @ b + bias + residual).clip(0), atol=0.03)
    got = npu.weights(b, table=[0, 1, 4], low=-2, high=2, narrow=True).matmul(a)
    assert np.allclose(got, np.interp(a @ b, [-2, 0, 2], [0, 1, 4]), atol=0.05)
    with pytest.raises(ValueError, match=r"bias has the shape \(3,\)"):
        npu.weights(b, bias=[1, 2, 3])
    with pytest.raises(ValueError, match="scale cannot be 4294967297"):
        npu.weights(b, scale=2**32 + 1)
    with pytest.raises(TypeError, match="no stage 'bais'"):
        npu.weights(b, bais=bias)
    with pytest.raises(rkre.Error, match="-8"):
        npu.weights([[9]], "int4")


def test_convolutions():
    a, b = integers(6, 11, 9), integers(10, 3, 3, 2)
    geometry = {"stride": (2, 1), "dilation": (1, 2), "pad": (1, 0, 2, 1)}
    expected = convolve(a, b, **geometry)
    kernels = rkre.Npu().kernels(b, groups=2, **geometry)
    assert np.array_equal(kernels.convolve(a), expected)
    program = rkre.synth("conv", a=a, b=b, dtype="int8", groups=2, check=True, **geometry)
    assert program.passed and np.array_equal(program.result, expected)
    with pytest.raises(ValueError, match="must be 6 x H x W"):
        kernels.convolve(a[1:])
    with pytest.raises(ValueError, match="pad cannot be -1"):
        rkre.Npu().kernels(b, pad=-1)


@needs_shared
def test_an_open_model_is_the_one_that_runs(tmp_path, monkeypatch):
    first, other = (next(SHARED.glob(f"networks/*/test_{x}.rknn")) for x in ("bcblock", "conv_c16"))
    (expected,) = rkre.replay(first, inputs=[]).outputs
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(first, "m.rknn")
    model = rkre.open("m.rknn")
    shutil.copyfile(other, "m.rknn")
    assert np.array_equal(rkre.replay(model, inputs=[]).outputs[0], expected)
    monkeypatch.chdir("/")
    assert np.array_equal(model.layer_output(1), rkre.open(first).layer_output(1))
    (tmp_path / "m.gz").write_bytes(gzip.compress(first.read_bytes()))
    assert np.array_equal(rkre.replay(tmp_path / "m.gz", inputs=[]).outputs[0], expected)


@needs_shared
def test_a_model_runs_on_the_cores_that_it_was_opened_for():
    path = next(SHARED.glob("networks/*/test_bcblock.rknn"))
    on_three = rkre_json("replay", "--cores", 3, path)
    assert rkre.replay(rkre.open(path, cores=3)).verdicts == on_three
    assert rkre.replay(path, cores=3).verdicts == on_three != rkre.replay(path).verdicts


@needs_shared
@pytest.mark.filterwarnings("ignore::rkre.IncompleteWarning")
def test_layers_are_chosen_and_inputs_are_named(tmp_path):
    model = rkre.open(next(SHARED.glob("networks/*/test_bcblock.rknn")))
    other = next(SHARED.glob("networks/*/test_conv_c16.rknn"))
    chosen = rkre.diff(model, other, layer=[model.layers[1]], only="fields")
    assert chosen and {each.a.layer.index for each in chosen} == {1}
    with pytest.raises(rkre.Error, match="--layer"):
        rkre.lint(model, layer=[])
    np.save(tmp_path / "x.npy", x := random.normal(size=model.layers[0].outputs[0]))
    assert np.array_equal(model.layer_output(1, tmp_path / "x.npy"), model.layer_output(1, x))
    with pytest.raises(rkre.Error, match=r"rknn: inputs\[0\]: 3 elements"):
        rkre.replay(model, inputs=[np.zeros(3)])
    with pytest.raises(TypeError, match="not a mapping"):
        rkre.replay(model, inputs={"x": x})
    with pytest.warns(RuntimeWarning, match=f"{x.size} values of the inputs are too large"):
        rkre.replay(model, inputs=[np.full_like(x, 1e9)])


def test_tasks_are_indexed_like_a_list(gemm):
    tasks = rkre.open(gemm[0]).tasks
    indexes = [task.index for task in tasks]
    for part in slice(1), slice(1, None), slice(-2, None), slice(None, None, -1), slice(99, 100):
        assert [task.index for task in tasks[part]] == indexes[part]
    assert (tasks[-1].index, tasks[-len(indexes)].index) == (indexes[-1], indexes[0])
    for position in len(indexes), -len(indexes) - 1:
        with pytest.raises(IndexError, match="too few tasks"):
            tasks[position]


def test_a_path_is_opened_with_the_commands_options(gemm):
    assert (
        not rkre.lint(gemm[0], soc="rk3568").passed and rkre.lint(gemm[0], strict=np.False_).passed
    )
    with pytest.raises(TypeError, match="pass soc= to rkre.open"):
        rkre.lint(rkre.open(gemm[0]), soc="rk3568")
    with pytest.raises(TypeError, match="NoneType"):
        rkre.open(None)


def test_operands_may_be_lists_or_files(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((4, 32)))
    program = rkre.synth(a=tmp_path / "a.npy", b=np.ones((32, 2)), bias=[1, 2], check=True)
    assert program.result.tolist() == [[33, 34]] * 4
    with pytest.raises(rkre.Error, match="^b"):
        rkre.synth(a=np.ones((4, 32)), b=np.full((32, 2), 300), dtype="int8")
    with pytest.raises(ValueError, match=r"pad is 'same', and must be an integer, or 4 of them"):
        rkre.Npu().kernels(np.ones((4, 3, 3, 3)), pad="same")
    padded = rkre.Npu().kernels(np.ones((4, 3, 3, 3)), pad=(1, 0))
    assert padded.convolve(np.ones((3, 5, 5))).shape == (4, 5, 3)
    with pytest.raises(ValueError, match="stride cannot be 0"):
        rkre.Npu().kernels(np.ones((4, 3, 3, 3)), stride=0)
    assert rkre.register(0x1040, set={"DATA_REUSE": True}).value == "0x00001000"


def test_a_null_handle_is_an_error_in_c():
    from rkre._native import PROTOTYPES, call, library

    out = ctypes.byref(ctypes.c_void_p())
    names = [name for name in PROTOTYPES if re.match("input_|walk_|snapshot_", name)]
    failing = [name for name in names if PROTOTYPES[name][2:][-1:] == (ctypes.c_char_p,)]
    assert len(failing) >= 13
    for name in failing:
        arguments = [None] * (len(PROTOTYPES[name]) - 2)
        if name.endswith(("_tensor", "_next")):
            arguments[-1] = out
        with pytest.raises(rkre.Error, match="no .* was|needs a task"):
            call(getattr(library, "rkre_" + name), *arguments)


@needs_shared
def test_a_models_weights_are_those_of_extract(tmp_path):
    path = next(SHARED.glob("networks/*/mobilefacenet.rknn"))
    task = rkre.open(path).tasks[4]
    command("extract", path, "--task", task.index, "--operand", "weights", "-o", tmp_path / "w.npy")
    weights = task.tensor("weights")
    assert weights.any() and np.array_equal(weights, np.load(tmp_path / "w.npy"))


def test_a_guessed_reading_of_bare_words_is_told(gemm, tmp_path):
    words = rkre.open(gemm[0]).tasks[0].words
    path = tmp_path / "halves.txt"
    path.write_text("".join(f"0x{word & 0xFFFFFFFF:08x} 0x{word >> 32:08x}\n" for word in words))
    told = [line for line in command("lint", path).stderr.splitlines() if path.name in line]
    with pytest.warns(rkre.IncompleteWarning):
        notes = rkre.lint(path).notes
    assert told and all(line.removeprefix("rkre: ") in notes for line in told)
