"""`sharding=`, between XLA's text and its `OpSharding` proto."""

import re
from collections.abc import Iterable
from typing import Any

from tf2hlo.xla.exchange.proto_values import Proto, enum_name
from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.scanner import STRING, inside, shown, split

_LIST = r"(?:\d{1,18}(?:,\d{1,18})*)"
_WHOLE = "replicated|manual|unknown|unreduced"
_METADATA = re.compile(rf"\s*metadata=\{{(?:{STRING}|[^\"])*\}}")  # It only says who set it.
_SHARDING = re.compile(
    rf"""(?: (?P<whole>{_WHOLE}) | maximal device=(?P<device>\d{{1,18}})
       | devices=\[(?P<tiles>{_LIST})\]
         (?: (?P<devices>{_LIST}) | <=\[(?P<iota>{_LIST})\] (?:T\((?P<order>{_LIST})\))? )
         (?: (?P<replicates>last_tile_dim_replicate)
           | last_tile_dims=\{{(?P<last>(?:{_WHOLE})(?:,(?:{_WHOLE}))*)\}} )? )
    (?: shard_(?P<relation>as|like) (?P<group>\d{{1,18}}) )?""",
    re.VERBOSE,
)


def sharding_proto(text: str) -> Proto:
    body = inside(text.strip()).strip()
    if not body or body.startswith("{"):
        return {"type": "TUPLE", "tuple_shardings": list(map(sharding_proto, split(body)))}
    if not (parts := _SHARDING.fullmatch("".join(_METADATA.sub("", body).split()))):
        raise HloError(f"the sharding {shown(text)} is not valid")
    tiles, device, iota, order = (_numbers(parts[x]) for x in ("tiles", "device", "iota", "order"))
    proto: Proto = {
        "type": (parts["whole"] or ("maximal" if device else "other")).upper(),
        "tile_assignment_dimensions": [1] if device else tiles,
        "tile_assignment_devices": device or _numbers(parts["devices"]),
        "iota_reshape_dims": iota,
        "iota_transpose_perm": order or range(len(iota)),
        "replicate_on_last_tile_dim": bool(parts["replicates"]),
        "last_tile_dims": split((parts["last"] or "").upper()),
    }
    if parts["group"]:
        proto |= {"is_shard_group": True, "shard_group_id": int(parts["group"])}
        proto["shard_group_type"] = parts["relation"].upper()
    return proto


def _numbers(text: str | None) -> list[int]:
    return list(map(int, split(text or "")))


def sharding_text(proto: Any) -> str:
    kind = enum_name(proto, "type").lower()
    if proto.HasField("named_sharding"):
        raise HloError("a sharding that names the axes of a mesh is not supported")
    if kind == "tuple":
        return f"{{{', '.join(map(sharding_text, proto.tuple_shardings))}}}"
    words = _tiling(proto) if kind == "other" else [kind]
    if kind == "maximal":
        words.append(f"device={joined(proto.tile_assignment_devices)}")
    if proto.is_shard_group:
        words.append(f"shard_{enum_name(proto, 'shard_group_type').lower()} {proto.shard_group_id}")
    return f"{{{' '.join(words)}}}"


def _tiling(proto: Any) -> list[str]:
    devices, order = joined(proto.tile_assignment_devices), list(proto.iota_transpose_perm)
    if proto.iota_reshape_dims:
        devices = f"<=[{joined(proto.iota_reshape_dims)}]"
        devices += f"T({joined(order)})" if order != sorted(order) else ""
    words = [f"devices=[{joined(proto.tile_assignment_dimensions)}]{devices}"]
    if proto.replicate_on_last_tile_dim:
        words.append("last_tile_dim_replicate")
    elif proto.last_tile_dims:
        kinds = (enum_name(type(proto)(type=kind), "type") for kind in proto.last_tile_dims)
        words.append(f"last_tile_dims={{{', '.join(kinds).lower()}}}")
    return words


def joined(numbers: Iterable[int]) -> str:
    return ",".join(map(str, numbers))
