"""What a SavedModel of TF 2 knows about a signature, beyond its `SignatureDef`.

That has no order, no effects and no ragged or sparse inputs. All are found from
the node that calls its function.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from tf2hlo.graph import parse_endpoint
from tf2hlo.graph.graph import CALLS
from tf2hlo.model.composites import Composite, decoded, part_count
from tf2hlo.model.files import ModelError
from tf2hlo.model.nodes import attribute, data_inputs


def signature_call(meta: Any, key: str) -> Any:
    """The node that runs a signature, or None."""
    objects = meta.object_graph_def.nodes
    saved = objects[0] if objects else None
    for name in ("signatures", key):
        children = (x.node_id for x in (saved.children if saved else ()) if x.local_name == name)
        saved = next((objects[i] for i in children if 0 <= i < len(objects)), None)
    if saved is None:
        return None
    function = saved.bare_concrete_function.concrete_function_name
    fed = {parse_endpoint(info.name) for info in meta.signature_def[key].inputs.values()}
    calls = (x for x in meta.graph_def.node if _callee(x) == function)
    return next((x for x in calls if fed.issubset(data_inputs(x))), None)


def input_order(meta: Any, key: str, call: Any) -> list[str]:
    """The keys as the exported function takes them. There are none if the file does not say."""
    keys, arguments = _passed(meta, key, call)
    return [] if arguments is None or any(_dicts(arguments)) else keys


def composite_inputs(meta: Any, key: str, call: Any) -> dict[str, Composite]:
    """The signature takes their parts as `x`, `x_1` and so on. Each goes by its first."""
    keys, arguments = _passed(meta, key, call)
    if arguments is None:
        return {}
    try:
        specs = [x for x in tf.nest.flatten(decoded(arguments)) if isinstance(x, tf.TypeSpec)]
    except ModelError:  # The signature does not need its author's types.
        return {}
    if sum(map(part_count, specs)) != len(keys):
        return {}
    found, rest, infos = {}, iter(keys), meta.signature_def[key].inputs
    for spec in specs:
        parts = list(itertools.islice(rest, part_count(spec)))
        if parts and not isinstance(spec, tf.TensorSpec):
            found[parts[0]] = Composite(spec, tuple(infos[part].name for part in parts))
    return found


def _passed(meta: Any, key: str, call: Any) -> tuple[list[str], Any]:
    """The keys in the order of the exported function's tensors, and its `StructuredValue`."""
    keys = {parse_endpoint(x.name): name for name, x in meta.signature_def[key].inputs.items()}
    # TF wraps the function in one that takes keywords, and passes them on in order.
    functions = meta.graph_def.library.function
    wrapper = next((f for f in functions if f.signature.name == _callee(call)), None)
    inner = [node for node in wrapper.node_def if _callee(node)] if wrapper else []
    described = meta.object_graph_def.concrete_functions
    if wrapper is None or len(inner) != 1 or _callee(inner[0]) not in described:
        return [], None
    pairs = zip(wrapper.signature.input_arg, data_inputs(call), strict=False)
    passed = {argument.name: keys[tensor] for argument, tensor in pairs if tensor in keys}
    arguments = described[_callee(inner[0])].canonicalized_input_signature
    return [passed[name] for name in inner[0].input if name in passed], arguments


def _callee(node: Any) -> str | None:
    return attribute(node, "f").func.name if node.op in CALLS else None


def _dicts(value: Any) -> Iterator[bool]:
    """For each dict in a `StructuredValue`, whether it has entries whose order is lost."""
    fields = list(value.dict_value.fields.values())
    yield len(fields) > 1
    named = (pair.value for pair in value.named_tuple_value.values)
    for part in (*value.list_value.values, *value.tuple_value.values, *named, *fields):
        yield from _dicts(part)
