"""A file of Keras 2, which Keras 3 often refuses, and sometimes reads with another meaning."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tf2hlo.kernels.registry import supported_ops

_CODE = {"Lambda", "__lambda__", "function", "ClassMethod", "InstanceMethod", "InstanceProperty"}
_OWN_MODULE = re.compile(r"(tf_)?keras(\.\w+)*")
_PURE_FUNCTION = re.compile(
    r"""(compat\.v1\.)?(
        (__operators__|bitwise|image|linalg|math|nn|signal)\.(?!decode|encode)\w+
        |argsort|broadcast_to|cast|clip_by_norm|clip_by_value|concat|convert_to_tensor|einsum
        |expand_dims|fill|floor_div|gather|gather_nd|identity|norm|one_hot|ones|ones_like|pad|range
        |realdiv|repeat|reshape|reverse|roll|shape|size|slice|sort|split|squeeze|stack|stop_gradient
        |strided_slice|tensordot|tile|transpose|unstack|where|zeros|zeros_like
    )""",
    re.VERBOSE,
)


def code_in(config: Any, known: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    """What Keras would run or import, and whether the user could supply it.

    It takes what is `known` by name, and then imports nothing.
    """
    if isinstance(config, dict):
        if "class_name" in config:
            yield from _code_named(config, known)
        if "function" in config and not _PURE_FUNCTION.fullmatch(str(config["function"])):
            yield f"tf.{config['function']}", False
        if "node_def" in config and config["node_def"]["op"] not in supported_ops():
            yield config["node_def"]["op"], False
        config = list(config.values())
    for part in config if isinstance(config, list) else ():
        yield from code_in(part, known)


def _code_named(config: dict[str, Any], known: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    kind, module = str(config["class_name"]), str(config.get("module") or "keras")
    registered = str(config.get("registered_name", kind))
    if kind == "function":
        if (name := str(config.get("config"))) not in known:
            yield name, True
    elif {*kind.split("."), registered} & _CODE:
        yield kind, False
    elif not _OWN_MODULE.fullmatch(module) and registered not in known:
        yield kind, True
