"""`tf2hlo convert`, in each form."""

import ctypes
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tensorflow as tf
from llvmlite import binding as llvm

from tests.aot.libraries import pointers
from tests.cli.models import X, Y, save_graph, save_module
from tests.model.graphs import assert_close
from tests.model.test_signatures import save_counter
from tf2hlo.aot import listings
from tf2hlo.xla.cpu.machine.target import TARGETS

STATIC = "--input", "x=f32[2,20]"
AWKWARD = 'a "b" \\N */ ü <&> ; %x'


def outputs_of(cli, model, *arrays):
    np.savez("data.npz", *arrays)
    cli("run", model, "--data", "data.npz", "-o", "results.npz", "--repeat", 0)
    return list(np.load("results.npz").values())


def call(library, name, x, like):
    y = np.empty_like(like)
    assert ctypes.CDLL(os.path.abspath(library))[f"{name}_run"](pointers([x]), pointers([y])) == 0
    return y


@pytest.mark.parametrize("form", ["hlo", "hlo-proto"])
def test_hlo_reads_back(cli, form):
    report = cli.report("convert", "graph.pb", *STATIC, "--emit", form, "-o", "out")
    assert report["files"] == ["out"]
    assert report["outputs"] == [
        {"name": "y:0", "shape": "f32[2,30]", "bounds": [[2, 2], [30, 30]]}
    ]
    assert_close(outputs_of(cli, "out", X), [Y])


def test_a_bound_is_exported_and_a_missing_one_is_asked_for(cli):
    command = "convert", "graph.pb", "--emit", "hlo", "-o"
    text = cli(*command, "-", "--input", "x=f32[<=8,20]").out
    assert "f32[<=8,20]" in text and "f32[<=8,30]" in text
    assert re.search("no bound.*--input", cli.refusal(*command, "out"))


def test_a_check_that_xla_cannot_express_is_named(cli):
    model = save_graph(lambda x: tf.debugging.check_numerics(x, "is odd", "guard"), x=[3])
    assert re.search("guard.*--emit so", cli("convert", model, "--emit", "hlo", "-o", "out").err)


@pytest.mark.parametrize("precision", ["", "highest", "high"])
def test_the_precision_reaches_xla(cli, precision):
    options = ["--precision", precision] if precision else []
    text = cli("convert", "graph.pb", *STATIC, *options, "--emit", "hlo", "-o", "-").out
    assert re.findall(r"operand_precision=\{(\w+)", text) == [precision or "default"]


def test_sharding_is_kept(cli):
    text = cli("convert", "module.hlo", "--emit", "hlo", "-o", "-").out
    assert "sharding={devices=[2,1]0,1}" in text


def test_states_become_parameters_and_results(cli):
    saved = save_module("saved")
    done = cli("convert", saved, "--signature", "add", "--emit", "hlo", "-o", "add.hlo")
    assert "states to pass on" in done.err
    assert outputs_of(cli, "add.hlo", np.float32(2), np.float32(5)) == [7, 7]


def test_a_config_for_tfcompile(cli):
    config = """feed { id { node_name: "hidden" } shape { dim { size: 2 } dim { size: 30 } } }
    fetch { id { node_name: "y" } name: "scores" }"""
    Path("config.pbtxt").write_bytes(config.replace("\n", "\r\n").encode("utf-8-sig"))
    command = "convert", "graph.pb", "--config", "config.pbtxt", "--emit", "hlo", "-o", "out"
    assert [port["name"] for port in cli.report(*command)["outputs"]] == ["scores"]
    assert_close(outputs_of(cli, "out", Y), [np.tanh(Y)])


def test_a_drawing_has_clusters_and_shapes_and_tells_small_from_large(cli):
    text = cli("convert", "graph.pb", "--input", "x=f32[<=99,20]", "--emit", "dot", "-o", "-").out
    assert re.search(r'subgraph cluster\d+ \{ label="fusion', text)
    assert re.search(r'-> n\d+ \[label="f32\[20,30\]" arrowhead=empty', text)
    assert re.search(r'-> n\d+ \[label="f32\[[^"]*,30\]" penwidth', text)


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_llvm_is_valid_for_each_cpu_level(cli, target):
    text = cli("convert", "graph.pb", "--emit", "llvm", "--cpu", target.name, "-o", "-").out
    module = llvm.parse_assembly(text)
    module.verify()
    assert module.triple == target.triple and "define" in text


def test_ptx(cli):
    text = cli("convert", "graph.pb", "--emit", "ptx", "--gpu-arch", "sm_90", "-o", "-").out
    assert ".target sm_90" in text and ".entry" in text


def test_a_library_and_its_header_in_an_awkward_folder(cli):
    (folder := Path('it\'s "ü" $(a) [b]')).mkdir()
    saved = save_module("saved")
    saved, library = Path(saved).rename(folder / "my model"), folder / "libmy net.so"
    report = cli.report("convert", saved, *STATIC, "--emit", "so", "-o", library)
    assert report["files"] == [str(library), str(folder / "libmy net.h")]
    assert {*folder.iterdir()} == {saved, *map(Path, report["files"])}
    entry = "int my_net_run(const void *const *inputs, void *const *outputs);"
    assert entry in (folder / "libmy net.h").read_text()
    assert_close(call(library, "my_net", X, Y), Y)


def test_an_op(cli):
    cli("convert", "graph.pb", "--emit", "tf-op", "--name", "dense_layer", "-o", "op.so")
    op = tf.load_op_library(os.path.abspath("op.so")).dense_layer
    assert_close([op(X), op(x=X[:1])], [Y, Y[:1]])


@pytest.fixture
def awkward(cli):
    """TensorFlow allows few characters in a node's name, and HLO any."""
    escaped = AWKWARD.replace("\\", "\\\\").replace('"', '\\"')
    Path("awkward.hlo").write_text(f"""HloModule m
    ENTRY e {{
      x = f32[2,20] parameter(0)
      ROOT y = f32[2,20] negate(x), metadata={{op_name="{escaped}\\n#error"}}
    }}""")
    return "convert", "awkward.hlo", "--emit"


def test_names_stay_text_in_code(cli, awkward):
    llvm.parse_assembly(cli(*awkward, "llvm", "-o", "-").out).verify()
    cli(*awkward, "so", "-o", "libnegate.so")
    assert_close(call("libnegate.so", "negate", X, X), -X)


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_names_stay_text_in_a_drawing(cli, awkward):
    cli(*awkward, "dot", "-o", "out.dot")
    drawn = ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg", "out.dot"]))
    assert f"{AWKWARD} #error" in drawn.itertext()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--emit dot -o graph.pb", "would overwrite the model"),
        ("--emit dot -o .", "is a folder"),
        ("--emit dot -o absent/out", "cannot write absent/out: No such file"),
        ("--emit so -o -", "-o - cannot go with"),
        ("--emit so -o net.h", "names the library"),
        ("--emit so -o libnet.so --name a;b", "cannot name a library"),
        ("--emit tf-op -o op.so --name mat_mul", "already has an op called MatMul"),
        ("--emit onnx -o out", "invalid choice: 'onnx'"),
        ("--emit llvm --cpu z80 -o out", "invalid choice: 'z80'"),
        ("--emit ptx --gpu-arch z80 -o out", "'z80'"),
        ("--emit dot", "required: -o"),
    ],
)
def test_bad_options(cli, options, cause):
    assert cause in cli.refusal("convert", "graph.pb", *options.split())


def test_a_failed_link_leaves_the_old_files(cli, monkeypatch):
    monkeypatch.setenv("CC", "false")
    Path("libnet.so").write_text("old")
    error = cli.refusal("convert", "module.hlo", "--emit", "so", "-o", "libnet.so")
    assert re.search("the C compiler .*false failed", error)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_file(cli, monkeypatch, number, request):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))
    monkeypatch.setattr(listings, "fused", lambda *_: signal.raise_signal(number))
    cli("convert", "module.hlo", "--emit", "dot", "-o", "out", status=128 + number)
    assert sorted(os.listdir()) == ["graph.pb", "module.hlo"]


def test_an_op_with_no_outputs_keeps_its_effects(cli):
    model = save_counter("saved")
    done = cli("convert", model, "--signature", "take", "--emit", "tf-op", "-o", "spend.so")
    assert "spend(amount=...)" in done.err
    spend = tf.load_op_library("./spend.so").spend
    spend(amount=3.0)
    with pytest.raises(tf.errors.InvalidArgumentError, match="spent"):
        spend(amount=3.0)
