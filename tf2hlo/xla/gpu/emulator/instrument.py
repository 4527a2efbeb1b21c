"""Rewrites kernels in LLVM IR so that they run on the host, with each access checked first."""

import itertools
import re
from collections.abc import Iterator

# The functions of the C library that kernels call, without the prefix `tf2hlo_emulated_`.
IMPORTS = {
    "thread": "i32 ()",
    "block": "i32 ()",
    "shared": "ptr ()",
    "barrier": "void (i32)",
    "shuffle": "i32 (i32, i32, i32)",
    "vote": "i32 (i32, i32)",
    "block_vote": "i32 (i32, i32)",
    "tiles": "void (i32, ptr, i32)",
    "rows": "void (i32, ptr, ptr, i32)",
    "copy": "void (ptr, ptr, i32, i32)",
    "commit": "void ()",
    "await": "void (i32)",
    "tf32": "i32 (float)",
    "bfloat": "i32 (float)",
    "exp2": "float (float)",
    "divide": "float (float, float)",
    "check": "void (ptr, ptr, i32, i32, i32)",
    "check_array": "void (ptr, ptr, i32, i32, i32)",
}
_READ, _WRITE, _ATOMIC = range(3)  # `access_kind` in emulator.h.
_BYTES = {"ptr": 8, "double": 8, "float": 4, "half": 2, "bfloat": 2}

_TYPE = r"(?P<type><\d+ x \w+>|\w+)"
_PLACE = r"ptr (?P<place>[%@][\w.]+)"
_ALIGN = r"[^,]*, align (?P<align>\d+)"
_ACCESSES = (
    (_READ, re.compile(rf"\S+ = load (?:volatile )?{_TYPE}, {_PLACE}{_ALIGN}")),
    (_WRITE, re.compile(rf"store (?:volatile )?{_TYPE} .*, {_PLACE}{_ALIGN}")),
    (_ATOMIC, re.compile(rf"\S+ = (?:atomicrmw \w+|cmpxchg) {_PLACE}, {_TYPE}")),
    (_ATOMIC, re.compile(rf"\S+ = load atomic {_TYPE}, {_PLACE}")),
)
_OFFSET = re.compile(rf"(\S+) = getelementptr [a-z ]*?{_TYPE}, {_PLACE}, i\d+ (?P<count>\S+)")
_ARRAY = re.compile(r"(\S+) = alloca \[(\d+) x (\w+)\]")
_TABLE = re.compile(r"^(@[\w.]+) = private constant \[(\d+) x i8\]", re.MULTILINE)
_FUNCTION = re.compile(
    r"^define (?P<kind>[\w ]*) @(?P<name>[\w.]+)\((?P<parameters>[^\n]*?)\) (?P<attributes>[^\n]*)"
    r"\{\n(?P<body>.*?)\n\}",
    re.MULTILINE | re.DOTALL,
)
_MEETING = re.compile(r"@gpu\.(?:barrier|shuffle|ballot|any|mma\.\w+|matrices[\w.]*)\((?=(\))?)")
_HELPER_CALL = re.compile(r"@(?!gpu\.|llvm\.)[\w.]+\(")


def _bytes_of(type_name: str) -> int:
    *lanes, scalar = type_name.strip("<>").split(" x ")
    return int(lanes[0] if lanes else 1) * (_BYTES.get(scalar) or -(-int(scalar[1:]) // 8))


def _checked_lines(body: str, buffers: list[str], tables: dict[str, int]) -> Iterator[str]:
    """An access is checked against the memory that its pointer came from, where that is known."""
    origins, array_bytes = {name: name for name in (*buffers, *tables)}, dict(tables)
    offsets: dict[str, int] = {}  # Constant ones into local memory, which can stay in registers.
    for line in body.split("\n"):
        name = line.partition(" ")[0]
        if array := _ARRAY.match(line):
            origins[name], offsets[name] = name, 0
            array_bytes[name] = int(array[2]) * _bytes_of(array[3])
        elif " = alloca " in line:
            offsets[name] = 0
        elif line.endswith("@gpu.shared()"):
            origins[name] = name
        elif (step := _OFFSET.match(line)) and step["place"] in origins:
            origins[name] = origins[step["place"]]
            if step["place"] in offsets and step["count"].isdigit():
                offsets[name] = offsets[step["place"]] + int(step["count"]) * _bytes_of(
                    step["type"]
                )
        for kind, pattern in _ACCESSES:
            if not (access := pattern.match(line)):
                continue
            place, size = access["place"], _bytes_of(access["type"])
            origin = origins.get(place, place)
            length = array_bytes.get(origin)
            if place in offsets and (length is None or offsets[place] + size <= length):
                break
            start = f"(ptr {place}, ptr {origin}, i32 {size}, i32 {kind}"
            if length is None:
                alignment = access.groupdict().get("align", size)
                yield f"call void @gpu.check{start}, i32 {alignment})"
            else:
                yield f"call void @gpu.check_array{start}, i32 {length})"
        yield line


def _entry(name: str, parameters: list[str], threads: int, synchronises: bool) -> str:
    """A `kernel`, as emulator.h lays it out, and the function that unpacks its arguments."""
    lines = [
        f"%at{i} = getelementptr i64, ptr %all, i64 {i}\n{value} = load {kind}, ptr %at{i}"
        for i, (kind, value) in enumerate(map(str.split, parameters))
    ]
    lines += [f"call void @{name}({', '.join(parameters)})", "ret void"]
    fields = [f"ptr @{name}.entry", f"ptr @{name}.name", "ptr @gpu.tables"]
    buffers = sum(x.startswith("ptr ") for x in parameters)
    fields += [f"i64 {n}" for n in (len(parameters), buffers, threads, int(synchronises), 0)]
    types = ", ".join(field.split()[0] for field in fields)
    return "\n".join(
        [
            f"define internal void @{name}.entry(ptr %all) #0 {{",
            *lines,
            "}",
            f'@{name}.name = private constant [{len(name) + 1} x i8] c"{name}\\00"',
            f"@{name}.kernel = global {{{types}}} {{{', '.join(fields)}}}",
        ]
    )


def _define(name: str, result: str, parameters: str, *lines: str) -> str:
    body = "\n".join([*lines, "ret void" if result == "void" else f"ret {result} %r"])
    return f"define internal {result} @gpu.{name}({parameters}) #0 {{\n{body}\n}}"


def _tiles(number: int, kind: str) -> str:
    """The operands travel as `fragments` in emulator.h."""
    words = [f"i32 %w{i}" for i in range(6)]
    lines = ["%at = alloca [10 x i32]"]
    for i, operand in enumerate([*words, "<4 x float> %sums"]):
        lines += [f"%at{i} = getelementptr i32, ptr %at, i64 {i}"]
        lines += [f"store {operand}, ptr %at{i}, align 4"]
    lines += [f"call void @gpu.tiles(i32 %site, ptr %at, i32 {number})"]
    lines += ["%r = load <4 x float>, ptr %at6, align 4"]
    parameters = f"i32 %site, {', '.join(words)}, <4 x float> %sums"
    return _define(f"mma.{kind}", "<4 x float>", parameters, *lines)


def _matrices(transposed: int, suffix: str) -> str:
    lines = ["%at = alloca <4 x i32>"]
    lines += [f"call void @gpu.rows(i32 %site, ptr %row, ptr %at, i32 {transposed})"]
    lines += ["%r = load <4 x i32>, ptr %at"]
    return _define(f"matrices{suffix}", "<4 x i32>", "i32 %site, ptr %row", *lines)


def _bfloats() -> str:
    lines = []
    for i, (old, new) in enumerate(itertools.pairwise(("poison", "%first", "%r"))):
        lines += [f"%x{i} = extractelement <2 x float> %x, i32 {i}"]
        lines += [f"%word{i} = call i32 @gpu.bfloat(float %x{i})"]
        lines += [f"%half{i} = trunc i32 %word{i} to i16"]
        lines += [f"{new} = insertelement <2 x i16> {old}, i16 %half{i}, i32 {i}"]
    return _define("bfloats", "<2 x i16>", "<2 x float> %x", *lines)


def _primitives() -> Iterator[str]:
    """The functions that `threads.py` calls."""
    for name, signature in IMPORTS.items():
        yield "declare " + signature.replace(" ", f" @gpu.{name}", 1)
    yield from (_define(name, "void", "") for name in ("start", "fence"))
    widen = "%x = zext i1 %holds to i32"
    for name, function in (("ballot", "vote"), ("any", "block_vote")):
        vote = f"%r = call i32 @gpu.{function}(i32 %site, i32 %x)"
        yield _define(name, "i32", "i32 %site, i1 %holds", widen, vote)
    for size in (4, 8, 16):
        copy = f"call void @gpu.copy(ptr %to, ptr %from, i32 {size}, i32 %x)"
        yield _define(f"copy{size}", "void", "ptr %to, ptr %from, i1 %holds", widen, copy)
    yield from (
        _define(f"await{n}", "void", "", f"call void @gpu.await(i32 {n})") for n in range(4)
    )
    yield from itertools.starmap(_tiles, enumerate(("tf32", "f16", "bf16")))  # A `factor_type`.
    yield from itertools.starmap(_matrices, enumerate(("", ".trans")))
    yield _bfloats()


def instrumented(kernels: str) -> str:
    """Each kernel gains a global, `NAME.kernel`, which serves as its CUfunction."""
    tables, sites = {name: int(size) for name, size in _TABLE.findall(kernels)}, itertools.count()

    def numbered(call: re.Match[str]) -> str:
        return f"{call[0]}i32 {next(sites)}{'' if call[1] else ', '}"

    def rewritten(function: re.Match[str]) -> str:
        is_kernel, name = "ptx_kernel" in function["kind"], function["name"]
        parameters = function["parameters"].split(", ") if function["parameters"] else []
        takes_buffers = is_kernel or function["parameters"].startswith("i32 %block")
        buffers = [x.split()[1] for x in parameters if takes_buffers and x.startswith("ptr ")]
        body, meetings = _MEETING.subn(numbered, function["body"])
        body = "\n".join(_checked_lines(body, buffers, tables))
        head = f"define internal {function['kind'].split()[-1]} @{name}({function['parameters']})"
        text = f"{head} #0 {{\n{body}\n}}"
        if not is_kernel:
            return text
        threads = int(re.findall(r'"nvvm.reqntid"="(\d+)"', function["attributes"])[0])
        synchronises = bool(meetings or _HELPER_CALL.search(body))
        return f"{text}\n{_entry(name, parameters, threads, synchronises)}"

    extents = [
        f"{{ptr, i64}} {{ptr {x}, i64 {size}}}" for x, size in (*tables.items(), ("null", 0))
    ]
    listed = (
        f"@gpu.tables = private constant [{len(extents)} x {{ptr, i64}}] [{', '.join(extents)}]"
    )
    return "\n".join([_FUNCTION.sub(rewritten, kernels), listed, *_primitives()])
