"""The compiled build is the one under test, and it decides as the interpreter does."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from importlib import import_module
from pathlib import Path

import pytest

import cutline
from tests.support.events import apart, communities, op, unlink, vertex

PACKAGE = Path(cutline.__file__).parent


def run(*arguments, **environment):
    command = [sys.executable, "-m", "cutline", *map(str, arguments)]
    environment = {**os.environ, **environment}
    return subprocess.run(command, env=environment, capture_output=True, check=True).stdout


@pytest.fixture(scope="module")
def interpreted(tmp_path_factory):
    """An environment in which a copy of the package, without its extensions, comes first."""
    folder = tmp_path_factory.mktemp("source")
    left_out = shutil.ignore_patterns("*.so", "*.pyd", "*.c")
    shutil.copytree(PACKAGE, folder / "cutline", ignore=left_out)
    return {"PYTHONPATH": str(folder), "PYTHONHASHSEED": "1"}


def test_every_module_with_c_types_is_compiled_where_there_is_a_compiler():
    compiler = (os.environ.get("CC") or sysconfig.get_config_var("CC")).split()[0]
    expected = bool(os.environ.get("CI") or shutil.which(compiler))
    for pxd in set(PACKAGE.rglob("*.pxd")) - {PACKAGE / "graph" / "cache.pxd"}:
        module = import_module(".".join(pxd.relative_to(PACKAGE.parent).with_suffix("").parts))
        assert module.__file__.endswith(".py") != expected, module.__file__
    assert (b"(compiled)" in run("--version")) == expected


@pytest.mark.parametrize(
    "goal",
    ["--objective=min-cut", "--objective=max-cut", "--objective=min-cost", "--move-penalty=2"],
)
def test_the_interpreter_makes_the_same_decisions(goal, interpreted, tmp_path):
    events = [{**e, "ts": n, "weight": 0.1 + n % 3} for n, e in enumerate(communities(4, 6, 150))]
    events += [apart(0, 1), vertex(2, load=3), op("part_add", "new"), op("vertex_remove", 7)]
    events += [unlink(0, 1, weight=0.1), op("part_drain", "0")]
    trace = tmp_path / "trace.jsonl"
    trace.write_text("\n".join(map(json.dumps, events)))
    flags = ["--parts", 3, "--half-life", 50, goal, "--json", "--decisions"]
    status = json.loads(run("replay", trace, *flags, tmp_path / "compiled"))
    plain = json.loads(run("replay", trace, *flags, tmp_path / "plain", **interpreted))
    assert plain == {**status, "compiled": False} and status["moves_by_reason"]["cut"] > 0
    assert (tmp_path / "plain").read_text() == (tmp_path / "compiled").read_text()
