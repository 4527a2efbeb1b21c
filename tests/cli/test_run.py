"""`tf2hlo run`: its data, its results and snapshots."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf

from tests.cli.models import X, Y, save_graph, save_module
from tests.model.graphs import assert_close, random

ONCE = "--repeat", 0


def shapes_of(report):
    return [output["shape"] for output in report["outputs"]]


def test_it_says_what_it_chose_and_how_long_a_call_takes(cli):
    done = cli("run", "graph.pb", "--repeat", 3)
    assert done.err.splitlines() == [
        "tf2hlo: outputs: y:0",
        "tf2hlo: inputs: x:0",
        "tf2hlo: random data for x:0=f32[8,20]",
    ]
    assert re.search(r"y:0  f32\[8,30\].*a call takes [\d.]+ ms \(median of 3", done.out, re.S)


@pytest.mark.parametrize("data", ["x.npy", "x=x.npy", "x:0=x.npy", "named.npz", "ordered.npz"])
def test_data_from_files(cli, data):
    np.save("x.npy", np.asfortranarray(X))
    np.savez("named.npz", x=X.astype(">f8"))
    np.savez_compressed("ordered.npz", X)
    cli("run", "graph.pb", "--data", data, "-o", "y.npy", "--backend", "interpreter", *ONCE)
    assert_close(np.load("y.npy"), Y)


def test_a_saved_model_gives_its_outputs_by_name(cli):
    np.save("x.npy", X)
    cli("run", save_module("saved"), "--data", "x.npy", "-o", "y.npz", *ONCE)
    assert_close(dict(np.load("y.npz")), {"scores": Y})


def test_random_data_follows_the_seed_and_the_size(cli):
    first, same, other = (
        cli.report("run", "graph.pb", "--seed", seed, "--size", 3, *ONCE) for seed in (1, 1, 2)
    )
    assert first["outputs"] == same["outputs"] != other["outputs"]
    assert shapes_of(first) == ["f32[3,30]"]
    bounded = cli.report("run", "graph.pb", "--input", "x=f32[<=5,20]", *ONCE)
    assert shapes_of(bounded) == ["f32[5,30]"]


def test_random_data_has_the_batch_size_of_the_given_data(cli):
    model = save_graph(lambda a, b: tf.concat([a, b], 1), a=[None, 20], b=[None, 1])
    np.save("a.npy", X)
    assert shapes_of(cli.report("run", model, "--data", "a=a.npy", *ONCE)) == ["f32[2,21]"]


def test_an_unknown_rank_is_taken_from_the_data(cli):
    model = save_graph(tf.negative, x=None)
    assert "the rank of 'x:0' is unknown" in cli.refusal("run", model)
    np.save("x.npy", X)
    assert shapes_of(cli.report("run", model, "--data", "x.npy", *ONCE)) == ["f32[2,20]"]


def test_tuples(cli):
    a, b = random(2, 3), random(3, 2).T
    np.savez("data.npz", **{"arg1": b, "arg0.0": a, "arg0.1": 4})
    cli("run", "module.hlo", "--data", "data.npz", "-o", "out.npz", *ONCE)
    assert_close(dict(np.load("out.npz")), {"result.0": a * b, "result.1": np.int32(8)})
    assert shapes_of(cli.report("run", "module.hlo", *ONCE)) == ["f32[2,3]", "s32[]"]


def test_infeed(cli):
    Path("infeed.hlo").write_text("""HloModule m
    ENTRY e {
      start = token[] after-all()
      fed = ((f32[3], s32[2]), token[]) infeed(start)
      pair = (f32[3], s32[2]) get-tuple-element(fed), index=0
      x = f32[3] get-tuple-element(pair), index=0
      ROOT y = f32[3] negate(x)
    }""")
    np.save("x.npy", x := random(3))
    assert "=s32[2]" in cli("run", "infeed.hlo", "--data", "x.npy", "-o", "y.npy", *ONCE).err
    assert_close(np.load("y.npy"), -x)


def test_narrow_floats_go_out_and_come_back(cli):
    Path("half.hlo").write_text(
        "HloModule m\nENTRY e { x = bf16[4] parameter(0)\n ROOT y = bf16[4] negate(x) }"
    )
    np.save("x.npy", x := random(4).astype(ml_dtypes.bfloat16))
    cli("run", "half.hlo", "--data", "x.npy", "-o", "y.npy", *ONCE)
    cli("run", "half.hlo", "--data", "y.npy", "-o", "z.npy", *ONCE)
    np.testing.assert_array_equal(np.load("z.npy"), x.astype(np.float32), strict=True)


@pytest.mark.parametrize("name", ["f8e5m2", "f8e4m3fn", "f4e2m1fn", "s4", "u2"])
def test_types_that_numpy_lacks_are_saved_in_one_that_it_has(cli, name):
    Path("m.hlo").write_text(f"HloModule m\nENTRY e {{ x = {name}[3] parameter(0) }}")
    np.save("x.npy", [0, 1, 3])
    cli("run", "m.hlo", "--data", "x.npy", "-o", "y.npz", "--backend", "interpreter", *ONCE)
    cli("run", "m.hlo", "--data", "arg0=y.npz", "-o", "z.npy", "--backend", "interpreter", *ONCE)
    assert np.load("z.npy").tolist() == [0, 1, 3]


@pytest.mark.parametrize("file", ["x.npy", "x.npz"])
@pytest.mark.parametrize(
    ("saved", "taken"),
    [("bfloat16", "f16"), ("bfloat16", "s16"), ("float8_e4m3fn", "f8e5m2"), ("int4", "pred")],
)
def test_bare_bytes_are_not_read_as_another_type(cli, file, saved, taken):
    Path("m.hlo").write_text(f"HloModule m\nENTRY e {{ x = {taken}[3] parameter(0) }}")
    (np.save if file == "x.npy" else np.savez)(file, np.ones(3, getattr(ml_dtypes, saved)))
    assert "save it as float32" in cli.refusal("run", "m.hlo", "--data", file)


def test_data_needs_names_where_the_order_is_unknown(cli):
    model = save_graph(tf.subtract, b=[], a=[])
    np.save("five.npy", 5.0), np.save("one.npy", 1.0), np.savez("both.npz", 5.0, 1.0)
    for data in ("--data five.npy --data one.npy", "--data both.npz", "--data one.npy"):
        assert "--data b:0=FILE" in cli.refusal("run", model, *data.split())
    for data in ("--data one.npy --data b=five.npy", "--input b --input a --data both.npz"):
        cli("run", model, *data.split(), "-o", "y.npy", *ONCE)
        assert np.load("y.npy") == 4


def test_a_given_shape_keeps_the_lower_bound_of_a_size(cli):
    Path("m.hlo").write_text("""HloModule m, frontend_attributes={tf2hlo_format="1"},
        sizes={n=[4,inf]}
        ENTRY e { x = f32[n] parameter(0)  y = f32[4] slice(x), slice={[0:4]} }""")
    np.save("x.npy", random(3))
    for shape in ("f32[?]", "f32[<=8]", "f32[<=3]", "f32[3]"):
        cli.refusal("run", "m.hlo", "--input", f"arg0={shape}", "--data", "x.npy")


def test_a_snapshot_says_that_it_leaves_checks_out(cli):
    model = save_graph(lambda x: tf.debugging.check_numerics(x, "is odd"), x=[3])
    assert re.search("left out.*is odd", cli("run", model, "--snapshot", "call.pb", *ONCE).err)


@pytest.mark.parametrize("model", ["graph.pb", "module.hlo"])
def test_a_snapshot_replays(cli, model):
    recorded = cli.report("run", model, "--seed", 5, "--snapshot", "call.pb", *ONCE)
    replayed = cli.report("run", "call.pb", *ONCE)
    for a, b in zip(recorded["outputs"], replayed["outputs"], strict=True):
        assert (a["shape"], a["first_values"]) == (b["shape"], b["first_values"])
    assert "agrees with the snapshot" in cli("check", "call.pb").out


def test_a_profile_names_the_nodes(cli):
    assert "hidden" in cli("run", "graph.pb", "--profile", *ONCE).out
    assert "hidden" in cli("run", "graph.pb", "--profile", "--json", *ONCE).out


def test_a_failed_check_names_its_node_and_writes_nothing(cli):
    model = save_graph(lambda x: tf.debugging.check_numerics(x / 0, "is odd", "guard"), x=[3])
    assert re.search("guard.*is odd", cli.refusal("run", model, "-o", "y.npy"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("graph.pb --data absent.npy", "absent.npy: No such file"),
        ("graph.pb --data cut.npy", "cut.npy is not a whole .npy or .npz file"),
        ("graph.pb --data cut.npz", "cut.npz is not a whole .npy or .npz file"),
        ("graph.pb --data objects.npy", "objects.npy is not a whole .npy or .npz file of numbers"),
        ("graph.pb --data pointer.npy", "Git LFS pointer"),
        ("graph.pb --data words.npy", "cannot hold the values"),
        ("graph.pb --data z=x.npy", "names 'z', but the inputs are: x:0"),
        ("graph.pb --data x.npy --data x.npy", "more arrays than the model has inputs"),
        ("graph.pb --data x.npy --data x=x.npy", "gives the input 'x' twice"),
        ("graph.pb --data half.npy", "is f32[?,20], but its data is []"),
        ("graph.pb --data x.npy --input x=f32[<=1,20]", "is f32[<=1,20], but its data is [2, 20]"),
        ("module.hlo --data arg0.1=half.npy", "cannot hold the values of its float64 data"),
        ("module.hlo -o out.npy", "2 outputs, so they need an .npz file"),
        ("module.hlo -o -", "need a file's name"),
        ("module.hlo --repeat -1", "must be at least 0"),
    ],
)
def test_bad_data(cli, options, cause):
    for name, value in {"x": X, "half": 0.5, "words": X.astype(str), "objects": [{}]}.items():
        np.save(name, value)
    np.savez("x.npz", X)
    for suffix in ("npy", "npz"):
        Path(f"cut.{suffix}").write_bytes(Path(f"x.{suffix}").read_bytes()[:-40])
    Path("pointer.npy").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    assert cause in cli.refusal("run", *options.split(), *([] if "repeat" in options else ONCE))
