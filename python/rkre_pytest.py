"""The pytest fixture `virtual_npu`: the test runs on the virtual NPU, and a fault fails it.

    @pytest.mark.virtual_npu(soc="rk3568", ignore=["unknown-bits"])  # optional
    def test_my_runtime(virtual_npu):
        fd = os.open("/dev/dri/card1", os.O_RDWR)

A preload cannot enter a process that has started, so such a test runs in a pytest of its own, under
`rkre run --lint --fail-on-fault`, and its reports are handed back. This module stands outside the
package so that other tests do not pay for loading NumPy and librkre.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

# For the inner pytest: the test to run, its file, and the file for its reports.
TEST, FILE, REPORTS = "RKRE_PYTEST_TEST", "RKRE_PYTEST_FILE", "RKRE_PYTEST_REPORTS"


@pytest.fixture
def virtual_npu(request: pytest.FixtureRequest) -> dict[str, object]:
    """Runs the test, and whatever it starts, on the virtual NPU. Gives the marker's options."""
    if TEST not in os.environ:
        pytest.fail("virtual_npu must be an argument of the test or of one of its fixtures")
    return _options(request.node)


def _options(item: pytest.Item) -> dict[str, object]:
    markers = reversed(list(item.iter_markers("virtual_npu")))
    return {name: value for marker in markers for name, value in marker.kwargs.items()}


class _Inner:
    """Runs one test, and writes its reports."""

    def __init__(self, config: pytest.Config, reports: Path) -> None:
        self.config, self.reports = config, reports

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if _name_in_file(item) == os.environ[TEST]]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        data = self.config.hook.pytest_report_to_serializable(config=self.config, report=report)
        with self.reports.open("a") as file:
            print(json.dumps(data, default=str), file=file)


def _name_in_file(item: pytest.Item) -> str:
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return "::".join([*classes, item.name])


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "virtual_npu(**options): options of `rkre run`")
    if reports := os.environ.pop(REPORTS, None):
        config.args = [os.environ[FILE]]
        config.pluginmanager.register(_Inner(config, Path(reports)))


def _command(item: pytest.Item, folder: Path) -> list[str | bytes]:
    from rkre._native import PROGRAM, option_pairs

    command: list[str | bytes] = [str(PROGRAM), "run"]
    for name, raw in option_pairs({"lint": True, "fail_on_fault": True, **_options(item)}):
        command.append(f"--{name}" if raw is None else f"--{name}=".encode() + raw)
    # The user's own arguments, since conftest files define options. Later ones override them.
    given = item.config.invocation_params.args
    command += ["--", sys.executable, "-m", "pytest", *given, f"--basetemp={folder / 'tmp'}"]
    if item.config.pluginmanager.hasplugin("xdist"):
        command += ["-n0", "--dist=no"]
    if item.config.pluginmanager.hasplugin("junitxml"):
        command += ["--junitxml="]
    return command


def _run_inside(item: pytest.Item) -> Iterator[pytest.TestReport]:
    if any(marker.args for marker in item.iter_markers("virtual_npu")):
        why = 'the marker virtual_npu takes keywords, as in soc="rk3568"'
        yield pytest.TestReport(item.nodeid, item.location, {}, "failed", why, "setup")
        yield pytest.TestReport(item.nodeid, item.location, {}, "passed", None, "teardown")
        return
    with tempfile.TemporaryDirectory(prefix="rkre-") as name:
        file = Path(name) / "reports"
        file.touch()
        inner = {TEST: _name_in_file(item), FILE: str(item.path), REPORTS: str(file)}
        done = subprocess.run(
            _command(item, Path(name)),
            cwd=item.config.invocation_params.dir,
            env=os.environ | inner,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        lines = file.read_text().splitlines()
    load = item.config.hook.pytest_report_from_serializable
    reports = {r.when: r for r in (load(config=item.config, data=json.loads(x)) for x in lines)}
    failed = any(report.failed for report in reports.values())
    if "teardown" not in reports or (done.returncode and not failed):
        said = done.stderr if "teardown" in reports else done.stdout[-4000:] + done.stderr
        why = f"`rkre run` ended with status {done.returncode}:\n{said}"
        reports["call"] = _failure(item, why)
    for when in ("setup", "call", "teardown"):
        if report := reports.get(when):
            report.nodeid = item.nodeid
            if isinstance(report.longrepr, list):  # the place of a skip, which JSON made a list
                report.longrepr = tuple(report.longrepr)
            report.sections += [("rkre run", done.stderr)] if done.stderr and failed else []
            yield report


def _failure(item: pytest.Item, why: str) -> pytest.TestReport:
    expected = item.get_closest_marker("xfail")
    if expected and not expected.args and "condition" not in expected.kwargs:
        reason = expected.kwargs.get("reason", "")
        return pytest.TestReport(
            item.nodeid, item.location, {}, "skipped", why, "call", wasxfail=reason
        )
    return pytest.TestReport(item.nodeid, item.location, {}, "failed", why, "call")


def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    marked = item.get_closest_marker("virtual_npu")
    if TEST in os.environ or not (marked or "virtual_npu" in getattr(item, "fixturenames", ())):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in _run_inside(item):
        item.ihook.pytest_runtest_logreport(report=report)
    # Fixtures that were kept for this test, and that the next does not share.
    item.session._setupstate.teardown_exact(nextitem)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
