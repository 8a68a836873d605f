"""`make demo`, less its set-up."""

import subprocess

from support import BUILD, ROOT, read_lines


def test_the_demo_passes_on_a_shape_that_it_did_not_learn_from():
    demo = subprocess.run(["sh", ROOT / "tools/demo.sh", BUILD], capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert "check: passed" in demo.stdout and demo.stdout.count("oracle: model, on") == 2
    labels = read_lines(BUILD / "demo" / "synth.jsonl")[0]["labels"]
    learned_from = subprocess.check_output(
        ["tar", "--zstd", "-tf", ROOT / "captures/rk3588/small.rkre"], text=True
    )
    assert "int8-normal-" in learned_from
    assert "{m}x{k}x{n}".format(**labels) not in learned_from
