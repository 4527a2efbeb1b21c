"""What a GraphDef, a MetaGraphDef or a SavedModel holds, before anything is chosen from it."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tf2hlo.graph.node import require_few_nodes
from tf2hlo.model.checkpoint import Checkpoint
from tf2hlo.model.composites import Composite
from tf2hlo.model.files import ModelError, any_case, read_proto
from tf2hlo.model.signature_calls import composite_inputs, input_order, signature_call
from tf2hlo.tf_internals.graphs import asset_paths

_INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")


@dataclass
class Stored:
    """`value_of` takes a variable's node, and gives None if the file has no value for it."""

    kind: str
    graph_def: Any
    signatures: dict[str, Any] = field(default_factory=dict)
    value_of: Callable[[Any], np.ndarray | None] = lambda node: None
    init_ops: Sequence[str] = ()
    structure: Any = None  # Of a Keras model's result.
    # Of a Keras model's inputs and outputs. Those of a signature go by their keys.
    order: dict[str, list[str]] = field(default_factory=dict)
    # A signature's inputs as its author passes them, where the file says.
    own_order: Callable[[str], Sequence[str]] = lambda signature: ()
    # The ragged and sparse tensors whose parts a signature of TF 2 lists as inputs.
    composites: Callable[[str], dict[str, Composite]] = lambda signature: {}
    # The nodes that run a signature which has no outputs.
    effects: Callable[[str], Sequence[str]] = lambda signature: ()
    # What TF needs to fill the lookup tables. Keras has filled its own, by the name of their nodes.
    restore_ops: Sequence[str] = ()
    paths: dict[str, str] = field(default_factory=dict)  # The file that each tensor names.
    tables: dict[str, Any] = field(default_factory=dict)


def _has_nodes(graph_def: Any) -> bool:
    return bool(graph_def.node) and all(
        node.name and node.op.isprintable() and node.op for node in graph_def.node
    )


_KINDS = {
    GraphDef: _has_nodes,
    MetaGraphDef: lambda proto: _has_nodes(proto.graph_def),
    SavedModel: lambda proto: any(_has_nodes(x.graph_def) for x in proto.meta_graphs),
}


def read_stored(path: Path, signature: str | None) -> Stored:
    proto = read_proto(path, _KINDS)
    if isinstance(proto, GraphDef):
        return Stored("GraphDef", _within_limit(proto))
    if isinstance(proto, MetaGraphDef):
        # A Saver writes `model.ckpt.meta` beside `model.ckpt.index`.
        return _of_meta_graph("MetaGraphDef", proto, path.with_suffix(""))
    chosen = max(
        proto.meta_graphs,
        key=lambda x: (signature in list(x.signature_def), "serve" in x.meta_info_def.tags),
    )
    return _of_meta_graph("SavedModel", chosen, any_case(path.parent / "variables") / "variables")


def _within_limit(graph_def: Any) -> Any:
    for nodes in (graph_def.node, *(f.node_def for f in graph_def.library.function)):
        require_few_nodes(nodes)
    return graph_def


def _own_order(meta: Any, signature: str) -> list[str]:
    call = signature_call(meta, signature)
    return [] if call is None else input_order(meta, signature, call)


def _composites(meta: Any, signature: str) -> dict[str, Composite]:
    call = signature_call(meta, signature)
    return {} if call is None else composite_inputs(meta, signature, call)


def _effects(meta: Any, signature: str) -> list[str]:
    if not meta.object_graph_def.nodes:  # In TF 1, a signature runs only what it fetches.
        return []
    if (call := signature_call(meta, signature)) is None:
        raise ModelError(f"the signature {signature!r} has no outputs, and no node calls it")
    return [call.name]


def _of_meta_graph(kind: str, meta: Any, prefix: Path) -> Stored:
    given = meta.signature_def
    signatures = {key: given[key] for key in sorted(given) if not key.startswith("__saved_model_")}
    init_ops = [
        name
        for key in _INIT_COLLECTIONS
        if key in meta.collection_def
        for name in meta.collection_def[key].node_list.value
    ]
    if _INIT_SIGNATURE in given:
        init_ops += [info.name for info in given[_INIT_SIGNATURE].outputs.values()]
    stored = Stored(kind, _within_limit(meta.graph_def), signatures, init_ops=init_ops)
    stored.own_order = functools.partial(_own_order, meta)
    stored.composites = functools.partial(_composites, meta)
    stored.effects = functools.partial(_effects, meta)
    has_values = kind == "SavedModel" or any_case(Path(f"{prefix}.index")).exists()
    if meta.saver_def.restore_op_name and has_values:
        stored.value_of = Checkpoint(prefix, meta.graph_def, meta.saver_def).value_of
        stored.restore_ops = [meta.saver_def.restore_op_name]
        stored.paths[meta.saver_def.filename_tensor_name] = str(prefix)
    for tensor, name in asset_paths(str(prefix.parent.parent), meta).items():
        stored.paths[tensor] = os.fsdecode(name)
    return stored
