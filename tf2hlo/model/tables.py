"""A model's lookup tables, which only `fallback=True` needs.

TF fills them as the file says. Each is then copied into a table with no name, which dies with its
handle and which no other model can share by accident.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tf2hlo.model.files import ModelError
from tf2hlo.model.importing import import_into_default_graph
from tf2hlo.model.nodes import by_name, producer
from tf2hlo.model.stored import Stored
from tf2hlo.tf_internals.graphs import session_error_cause

_UNNAMED_OPS = {
    "HashTableV2": "AnonymousHashTable",
    "MutableHashTableV2": "AnonymousMutableHashTable",
    "MutableHashTableOfTensorsV2": "AnonymousMutableHashTableOfTensors",
    "MutableDenseHashTableV2": "AnonymousMutableDenseHashTable",
}
_FILLERS = ("InitializeTableV2", "InitializeTableFromTextFileV2", "LookupTableImportV2")


def table_names(graph_def: Any) -> list[str]:
    return [node.name for node in graph_def.node if node.op in _UNNAMED_OPS]


def open_tables(stored: Stored, names: Sequence[str]) -> dict[str, Any]:
    """An eager handle for each of these nodes."""
    if stored.tables:
        return {name: _copy(stored.tables[name]) for name in names}
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True, device_count={"GPU": 0})
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        steps = [stored.restore_ops, stored.init_ops or _fillers(stored.graph_def, names)]
        wanted = [*names, *stored.paths, *steps[0], *steps[1]]
        found = dict(zip(wanted, import_into_default_graph(stored.graph_def, wanted), strict=True))
        feeds = {found[tensor]: path for tensor, path in stored.paths.items()}
        try:
            for step in steps:
                session.run([found[name] for name in step], feeds)
            contents = {name: _contents(session, found[name]) for name in names}
        except tf.errors.OpError as error:
            cause = session_error_cause(error)
            raise ModelError(f"cannot fill the model's tables: {cause}") from None
    return {name: _filled(*parts) for name, parts in contents.items()}


def _copy(table: Any) -> Any:
    types = {"key_dtype": table.key_dtype, "value_dtype": table.value_dtype}
    return _filled("HashTableV2", types, *(x.numpy() for x in table.export()))


def _fillers(graph_def: Any, names: Sequence[str]) -> list[str]:
    """A bare graph does not say what to run first."""
    nodes = by_name(graph_def)
    static = {name for name in names if nodes[name].op == "HashTableV2"}
    return [x.name for x in graph_def.node if x.op in _FILLERS and producer(x.input[0]) in static]


def _contents(session: Any, op: Any) -> tuple[str, dict[str, Any], Any, Any]:
    """The arguments of `_filled`."""
    naming = ("container", "shared_name", "use_node_name_sharing")
    options = {x.name: op.get_attr(x.name) for x in op.op_def.attr if x.name not in naming}
    if op.inputs:  # A dense table's special keys, which give its type.
        options["empty_key"], options["deleted_key"] = session.run(list(op.inputs))
        del options["key_dtype"]
    keys, values = session.run(
        tf.raw_ops.LookupTableExportV2(
            table_handle=op.outputs[0],
            Tkeys=op.get_attr("key_dtype"),
            Tvalues=options["value_dtype"],
        )
    )
    return op.type, options, keys, values


def _filled(op: str, options: Mapping[str, Any], keys: Any, values: Any) -> Any:
    handle = getattr(tf.raw_ops, _UNNAMED_OPS[op])(**options)
    # An empty array of objects does not say that it is for strings.
    keys, values = (
        tf.constant(x, tf.string if x.dtype == object else None) for x in (keys, values)
    )
    tf.raw_ops.LookupTableImportV2(table_handle=handle, keys=keys, values=values)
    return handle
