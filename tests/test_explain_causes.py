"""explain's causes: on logs reduced from public reports, and from a user's own file."""

import json

import pytest
from support import ROOT, rkre, rkre_error, rkre_json

SAMPLES = ROOT / "tests/samples"
WAIT = "RKNPU: failed to wait job, task counter: 0, flags: 0x5, ret = 0, elapsed time: 6252728us"
SUBMIT = (
    "E RKNN: failed to submit!, op id: {}, op name: Conv:c, run task counter: {}, int status: 0"
)
EFAULT = "E RKNN: failed to allocate handle, ret: -1, errno: 14, errstr: Bad address"
LLM = "I rkllm: rkllm-runtime version: 1.1.4, rknpu driver version: {}, platform: RK3588"


def words(found):
    return " ".join([found["summary"], *(note["text"] for note in found["notes"])])


def last(*lines, options=()):
    return rkre_json("explain", *options, input="\n".join(lines))[-1]


@pytest.mark.parametrize(
    ("name", "kind", "cause", "phrase"),
    [
        ("driver-093-cores", "submit-failed", "driver-0.9.3", "use core 0"),
        ("rk3568-dma32", "submit-failed", "page-tables-above-4g", "operator Conv:conv0"),
        ("iommu-stall", "iommu-stall", "stall-after-job", "faulted or timed out"),
        ("rkllm-domain", "out-of-npu-memory", "llm-domain-full", "base_domain_id"),
        ("npu-power-domain", "npu-power-domain", None, "regulator (vdd_npu) is off"),
        ("open-device-alone", "no-device", "no-driver", "found no rknpu device"),
        ("wait-timeout", "wait-timeout", "rocket-reader", "-110 is ETIMEDOUT"),
        ("x-tile", "tile-overflow", None, "Conv:layer0 in the CBUF"),
        ("core-mask", "core-fallback", "old-compiler", "compiler (1.3.0) is old"),
        ("target-type", "unknown-npu", None, "did not recognize the NPU"),
    ],
)
def test_reported_logs(name, kind, cause, phrase):
    found = rkre_json("explain", SAMPLES / "logs" / f"{name}.log")[-1]
    assert (found["kind"], next(iter(found["causes"]), None)) == (kind, cause)
    assert phrase in words(found) and "?" not in words(found)
    assert any(note["label"] == "check" for note in found["notes"]) == (name == "wait-timeout")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["RKNPU fde40000.npu: Adding to iommu group 0", WAIT], "page-tables-above-4g"),
        (["RKNPU ff660000.npu: RKNPU: Initialized", WAIT], "clock-or-supply"),
        (["[drm] Initialized rknpu 0.9.2 20230825 for fdab0000.npu", WAIT], "driver-0.9.3"),
        (
            ["sdk version: 2.3.2 (4) driver version: 0.7.2", SUBMIT.format(9, 1)],
            "driver-older-than-runtime",
        ),
        (["RKNN Driver Information: version: 0.9.8", SUBMIT.format(119, 819)], "compiled-operator"),
        ([SUBMIT.format(146, 6).replace("Conv:", "OutputOperator:")], "output-buffer"),
        ([EFAULT, SUBMIT.format(0, 0)], "after-failed-buffer"),
        ([SUBMIT.format(1, 0).replace("run task", "flags: 0x5, run task")], "driver-cores"),
        (["RKNPU_SUBMIT returned -1", WAIT], "first-task-words"),
        ([EFAULT.replace("14", "23")], "system-files"),
        ([LLM.format("0.8.2"), EFAULT], "one-domain-driver"),
        ([LLM.format("0.9.10"), EFAULT], "llm-domain-full"),
        ([LLM.format("0.8.2"), "E rkllm: matmul(w8a8) run failed"], "driver-older-than-runtime"),
        (["rknpu iommu is disabled, using non-iommu mode", EFAULT], "no-iommu"),
        (
            ["rocket fdab0000.npu: Rockchip NPU core 0", "failed to open rknn device!"],
            "mainline-kernel",
        ),
        (
            ["librknnrt version: 1.5.0", "Invalid RKNN format", "rknn-toolkit-lite 1.7.5"],
            "first-generation",
        ),
        (["Not support core mask: 3", "NN Compiler/Model Version is 0.0.0 now"], "matmul-one-core"),
    ],
)
def test_the_rest_of_the_log_chooses_the_cause(lines, cause):
    assert last(*lines)["causes"][0] == cause


MINI = (
    "E RKNN: failed to submit!, op id: {}, op name: Conv:c, \ntask start: 0, run task counter: {}"
)
INIT = "Exception: RKNN init failed. error code: RKNN_ERR_MODEL_INVALID"


@pytest.mark.parametrize(
    ("lines", "kinds"),
    [
        ([LLM.format("0.9.8"), "E RKNN: invalid rknn llm model magic"], ["not-an-llm"]),
        ([LLM.format("0.9.8"), ": invalid magic characters 'x'"], ["not-an-llm"]),
        (["gguf_init_from_file: invalid magic characters 'x'"], []),
        (["The model target_platform does not match!"], ["llm-wrong-platform"]),
        (["E RKNN: failed to decode config data!"], ["model-undecodable"]),
        (["E RKNN: failed to open model: ./m.rknn"], ["model-missing"]),
        (["E RKNN: rknn_inputs_set, context config invalid!"], ["zero-copy-only"]),
        (["E RKNN: Meet unsupported src layout for normalize: 2"], ["input-layout"]),
        (["E RKNN: rknn_set_input_shapes error, input name = x"], ["input-shape"]),
        (
            ["E RKNN: rknn_query, info_len(368) < sizeof(rknn_tensor_attr)(376)!"],
            ["header-mismatch"],
        ),
        (["E RKNN: failed to map memory, errno: Cannot allocate memory"], ["map-failed"]),
        (["mali: failed to map memory"], []),
        (["E RKNN: invalid tensor malloc size, tensor name: , size: 0"], ["empty-tensor"]),
        (["W RKNN: Transpose will fallback to CPU, because input shape"], ["cpu-fallback"]),
        (["E RKNNAPI: rknn_outputs_get,  msg_finish fail, result = 1"], ["board-run-failed"]),
        (["E RKNNAPI: rknn_init,  driver open fail!  ret = -12", INIT], ["no-board"]),
        ([INIT], ["init-failed"]),
        (["E RKNN: Invalid RKNN format", INIT], ["not-a-model"]),
        (["E RKNNAPI: rknn_init,  msg_load_ack fail, ack = 1", INIT], ["board-refused-model"]),
        (["RKNPU fdab0000.npu: Adding to iommu group 0", "irq 28: nobody cared"], []),
        (["pm-domain: Looking up npu-supply property in node /power failed"], ["boot-noise"]),
    ],
)
def test_further_reported_messages(lines, kinds):
    assert [found["kind"] for found in rkre_json("explain", input="\n".join(lines))] == kinds


def test_the_small_chips_wording_rules_out_the_large_chips_causes():
    assert last(MINI.format(1, 0))["causes"] == ["clock-or-supply", "camera-load", "first-operator"]
    assert {"camera-load", "shared-context"} <= set(last(MINI.format(18, 95))["causes"])


def test_what_the_log_rules_out_is_not_offered():
    causes = last("driver version: 0.9.8, platform: RK3588", SUBMIT.format(1, 0))["causes"]
    assert causes == ["clock-or-supply", "first-operator"]
    small = last("Memory: 1900000K/2095104K available", WAIT, options=("--soc", "rk3566"))
    assert "page-tables-above-4g" not in small["causes"]


def test_only_the_rules_of_that_driver_are_listed():
    rules = {rule["rule"]: rule["drivers"] for rule in rkre_json("lint", "--rules")}
    for driver, line in [("rknpu", WAIT), ("rocket", "rocket fdab0000.npu: NPU job timed out")]:
        listed = [name for name in rules if f"[{name}]" in words(last(line))]
        assert listed and all(driver in rules[name] for name in listed)


def test_one_failure_s_causes_are_printed_once():
    state = "RKNPU: core 1 irq status: 0x0, raw status: 0x0, require mask: 0x300, task counter: 0"
    text = rkre("explain", input=f"driver version: 0.9.3\n{WAIT}\n{state}\n").stdout
    assert text.count("cores 1 and 2") == 1 and "As for line 2" in text


def test_other_devices_are_not_blamed_on_the_npu():
    assert (
        last("rk_iommu fdd97e00.iommu: Enable stall request timed out")["kind"]
        == "other-iommu-fault"
    )
    log = (
        "Disabling IRQ #16\nfailed to get ack on domain 'gpu'\nsdw: reset, then a wait timeout -110"
    )
    assert rkre_json("explain", input=log) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_user_s_own_messages(encoding, tmp_path):
    path = tmp_path / "mine.json"
    path.write_text((SAMPLES / "messages-1.json").read_text(), encoding, newline="\r\n")
    own = ("--messages", path)
    found = last("MyNPU: ring full, slots = 8", options=own)
    assert (found["slots"], found["summary"]) == (8, "The job ring is full, at 8 slots.")
    assert last("mynpu: ring full", options=own)["summary"] == "The job ring is full."
    found = last("Machine model: Acme 5", "RKNPU driver: v0.9.8", WAIT, options=own)
    assert found["causes"][0] == "weak-supply" and "The Acme board's" in words(found)


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("causes", {"when": "a = 1"}, "causes[0]: 'a = 1' is not a condition"),
        ("causes", {"rules": ["none"]}, "lint has no rule 'none'"),
        ("causes", {"rnak": 1}, "rnak"),
        ("messages", {"pattern": "("}, 'messages[0]: "pattern"'),
        ("messages", {"markers": [3]}, "list of strings"),
        ("facts", {"marker": ""}, "facts[0]: a marker is empty"),
    ],
)
def test_a_wrong_file_of_messages(part, change, cause, tmp_path):
    content = json.loads((SAMPLES / "messages-1.json").read_text())
    content[part][0] |= change
    (tmp_path / "m.json").write_text(json.dumps(content))
    error = rkre_error("explain", "--messages", tmp_path / "m.json", input=WAIT)
    assert "m.json: " in error and cause in error
