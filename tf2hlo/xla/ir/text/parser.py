"""Text as a module: what XLA prints, and what we print."""

import dataclasses
import functools
import re
from collections.abc import Mapping

from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.builder import BuildError, XlaBuilder, XlaOp
from tf2hlo.xla.ir.computation import Computation, HloModule
from tf2hlo.xla.ir.errors import HloError, Source
from tf2hlo.xla.ir.instruction import RECORDS, Instruction
from tf2hlo.xla.ir.instructions.elementwise import BINARY_KINDS, UNARY_KINDS
from tf2hlo.xla.ir.limits import MAX_INSTRUCTIONS, require_within
from tf2hlo.xla.ir.scanner import (
    FLAT_BRACES,
    STRING,
    Scanner,
    inside,
    key_values,
    parse_int,
    shown,
    split,
    unquote,
    without_comments,
)
from tf2hlo.xla.ir.shape import ARRAY_SHAPE, Shape
from tf2hlo.xla.ir.text import STRETCH_KEY, checking, foreign, header, layouts
from tf2hlo.xla.ir.text.attributes import (
    DEFAULT_PRECISIONS,
    Attributes,
    Fields,
    operand_lists,
    spellings_of,
)
from tf2hlo.xla.ir.text.literals import parse_literal
from tf2hlo.xla.ir.text.values import ValueReader, cached

_NAME = r"%?([\w.-]++)"
_MODULE = re.compile(rf"\s*+HloModule\s++{_NAME}")
_STACK_TABLES = re.compile(
    r"(?:\s*+(?:FileNames|FunctionNames|FileLocations|StackFrames)\b"
    rf"(?:\s*+\d++\s*+(?:{STRING}|\{{[^{{}}]*+\}}))*+)*+"
)
_COMPUTATION = re.compile(rf"\s*+(ENTRY\s++)?{_NAME}")
_ARROW, _OPEN, _CLOSE = (re.compile(rf"\s*+{token}") for token in (r"->\s*+", r"\{", r"\}"))
_RESULT = re.compile(rf"(ROOT\s++)?{_NAME}\s*+=\s*+")
_ASSIGNMENT = re.compile(r" = (?:\(|\w++\[)")
_SHAPE = re.compile(ARRAY_SHAPE)
# These two take the usual, flat forms whole. What has nested brackets is scanned afterwards.
_CALL = re.compile(r'\s*+([a-z][\w-]*+)\s*+(?=\()(?:\(([^()"]*+)\))?')
_VALUE = rf'(?:[^\s,[({{}})\]"]++|{FLAT_BRACES})*+'
_ATTRIBUTE = re.compile(rf"\s*+,\s*+([\w-]++)\s*+=\s*+({_VALUE})")
_REST_OF_VALUE = re.compile(_VALUE)

# These change no result.
_IGNORED = {
    *("algorithm", "backend_config", "control-predecessors", "execution_thread"),
    *("frontend_attributes", "indices_are_sorted", "is_composite", "operand_precision", "origin"),
    *("original_value", "parameter_replication", "result_accuracy", "statistics"),
    *("inferred_dimension", "output_to_operand_aliasing", "unique_indices"),
}


class ParseError(HloError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line, self.cause = line, cause

    def __reduce__(self) -> tuple[type, tuple[int, str]]:
        return type(self), (self.line, self.cause)


def parse_hlo(text: str, readers: Mapping[str, foreign.Reader] = foreign.READERS) -> HloModule:
    """`readers` build the opcodes that have no record."""
    parser = _Parser(without_comments(text), readers)
    try:
        return parser.module()
    except HloError as error:
        cause = error.cause if isinstance(error, BuildError) else str(error)
        raise ParseError(parser.line(), cause) from None


def starts_as_hlo(text: str) -> bool:
    """Whether the parser gets as far as the header or, without one, into a computation."""
    scanner = Scanner(without_comments(text))
    if scanner.take(_MODULE):
        return True
    try:
        if scanner.expect(_COMPUTATION, "a computation")[1]:
            return True
        if scanner.peek() == "(":
            return bool(scanner.group() and scanner.take(_ARROW))
        return bool(scanner.take(_OPEN) and scanner.peek() and scanner.take(_RESULT))
    except HloError:
        return False


def _require_few_instructions(text: str) -> None:
    """Reading them all would take minutes."""
    if text.count("=") > MAX_INSTRUCTIONS:
        count = sum(1 for _ in _ASSIGNMENT.finditer(text))
        require_within(MAX_INSTRUCTIONS, count, "there are {} instructions")


class _Parser:
    def __init__(self, text: str, readers: Mapping[str, foreign.Reader]) -> None:
        self.scanner, self.reader, self.readers = Scanner(text), ValueReader(), readers
        self.records = {record.OPCODE: record for record in RECORDS}
        self.records |= dict.fromkeys(UNARY_KINDS, hlo.Unary)
        self.records |= dict.fromkeys(BINARY_KINDS, hlo.Binary)
        self.source = functools.cache(_parse_source)
        self.scalar = functools.cache(parse_literal)
        self.infeeds: list[Instruction] | None = None
        self.shape_texts: dict[str, str] = {}  # By an instruction's name, for its layouts.
        self.statement = 0
        self.is_ours = self.is_dynamic = False

    def line(self) -> int:
        return self.scanner.text.count("\n", 0, self.statement) + 1

    def _start_statement(self) -> str:
        first = self.scanner.peek()
        self.statement = self.scanner.position
        return first

    def module(self) -> HloModule:
        self._start_statement()
        _require_few_instructions(self.scanner.text)
        start, named = self.statement, self.scanner.take(_MODULE)
        attributes = self._attributes() if named else {}
        self.is_ours = header.parse_version(attributes) is not None
        self.reader.symbols |= header.parse_symbols(attributes.get("sizes", "{}"))
        if self.reader.symbols and not self.is_ours:
            raise HloError("a module that declares sizes must state its format version")
        self.scanner.take(_STACK_TABLES)
        entries: list[Computation] = []
        last = None
        while self._start_statement() or last is None:
            is_entry, name = self.scanner.expect(_COMPUTATION, "a computation").groups()
            if name in self.reader.computations or (is_entry and entries):
                raise HloError(f"{'the entry' if is_entry else name} is defined twice")
            last = self.reader.computations[name] = self._computation(name, bool(is_entry))
            entries += [last] if is_entry else []
        self.statement, entry = start, (entries or [last])[0]
        aliases = header.parse_aliases(attributes.get("input_output_alias", "{}"), entry)
        if self.reader.symbols:
            checking.require_one_definition(entry)
        else:
            aliases = checking.fitting_aliases(entry, aliases)
        precision = header.parse_precision(attributes)
        return HloModule(named[1] if named else entry.name, entry, aliases, precision)

    def _computation(self, name: str, is_entry: bool) -> Computation:
        self.infeeds = [] if is_entry else None
        if self.scanner.peek() == "(":
            self.scanner.group()
            self.scanner.expect(_ARROW, "->")
            self._shape(self._shape_text())
        start = self.statement
        self.scanner.expect(_OPEN, "{")
        b = checking.CheckingBuilder(re.sub(r"\.\d+$", "", name))
        ops: dict[str, XlaOp] = {}
        root = last = None
        while self._start_statement() not in ("}", ""):
            is_root, result = self.scanner.expect(_RESULT, "an instruction or }").groups()
            if result in ops or (is_root and root is not None):
                raise HloError(f"{'the root' if is_root else result} is defined twice")
            shape_text = self.shape_texts[result] = self._shape_text()
            last = ops[result] = self._instruction(b, ops, shape_text)
            root = last if is_root else root
        self.scanner.expect(_CLOSE, "}")
        self._attributes()
        self.statement = start
        built = b.build(last if root is None else root)
        return _with_parameters(built, self.infeeds) if self.infeeds else built

    def _shape_text(self) -> str:
        is_tuple = self.scanner.text.startswith("(", self.scanner.position)
        return self.scanner.group() if is_tuple else self.scanner.expect(_SHAPE, "a shape")[0]

    def _shape(self, text: str) -> Shape:
        if "?" in text or "<" in text:
            if self.reader.symbols:
                raise HloError("a module that declares sizes cannot use ? or <=")
            self.is_dynamic = True
        return self.reader.shape(text)

    def _attributes(self) -> dict[str, str]:
        scanner, found = self.scanner, {}
        while attribute := scanner.take(_ATTRIBUTE):
            while scanner.text.startswith(("{", "(", "[", '"'), scanner.position):
                scanner.group()
                scanner.take(_REST_OF_VALUE)
            found[attribute[1]] = scanner.text[attribute.start(2) : scanner.position]
        return found

    def _instruction(self, b: XlaBuilder, ops: dict[str, XlaOp], shape_text: str) -> XlaOp:
        declared = self._shape(shape_text)
        opcode, between = self.scanner.expect(_CALL, "an opcode and its operands").groups()
        if between is None:
            between = self.scanner.group()[1:-1]
        given = Attributes(self._attributes(), declared, self.reader)
        b.source = self.source(given.text("metadata", "{}"))
        first = len(b.instructions)
        if opcode == "infeed":
            op = self._infeed(b, given)
        elif opcode == "parameter":
            op = b.parameter(parse_int(between.strip()), declared)
        elif opcode == "constant":
            op = self._constant(b, between, declared)
        elif opcode == "bitcast":
            (operand,) = foreign.exactly(1, _operands(between, ops))
            op = layouts.bitcast(operand, self._layout_of(between), declared, shape_text)
        else:
            op = self._operation(b, opcode, _operands(between, ops), given)
        if sharding := given.text("sharding", ""):
            inside(sharding)
            if op.instruction in b.instructions[first:]:
                op.instruction.source = b.source.with_sharding(sharding)
            else:
                op = b.sharded(op, sharding)
        if given.texts and (unknown := sorted(given.texts.keys() - _IGNORED)):
            raise HloError(f"{opcode} has no attribute {unknown[0]}")
        if op.shape != declared and not (self.is_dynamic and foreign.fits(op.shape, declared)):
            raise HloError(f"{opcode} gives {op.shape}, not {declared}")
        return op

    def _layout_of(self, operand: str) -> str:
        name, *path = _operand_name(operand).split("#")
        text = self.shape_texts[name]
        for index in path:
            text = split(inside(text, "()"))[int(index)]
        return text

    def _infeed(self, b: XlaBuilder, given: Attributes) -> XlaOp:
        """What it would receive is one more parameter."""
        if self.infeeds is None:
            raise HloError("infeed is supported only in the entry computation")
        given.text("infeed_config", "")
        data = b.emit(hlo.Parameter, 0, (given.result.elements or [given.result])[0])
        self.infeeds.append(data.instruction)
        return b.tuple([data, b.tuple([])])

    def _constant(self, b: XlaBuilder, text: str, shape: Shape) -> XlaOp:
        if shape.elements is None:
            return b.constant((parse_literal if shape.rank else self.scalar)(text, shape))
        pieces = split(inside(text.strip(), "()"))
        if len(pieces) != len(shape.elements):
            raise HloError(f"a constant of {shape} cannot have {len(pieces)} elements")
        bare = (piece[m.end() :] if (m := _SHAPE.match(piece)) else piece for piece in pieces)
        return b.tuple(map(functools.partial(self._constant, b), bare, shape.elements))

    def _operation(
        self, b: XlaBuilder, opcode: str, operands: list[XlaOp], given: Attributes
    ) -> XlaOp:
        if opcode in self.readers:
            return self.readers[opcode](b, operands, given)
        if opcode not in self.records:
            raise HloError(f"the instruction {opcode} is not supported")
        if checking.is_internal(record := self.records[opcode]):
            raise HloError(f"the instruction {opcode} is the compiler's own, and cannot be read")
        if self.is_dynamic and (issubclass(record, hlo.Elementwise) or record is hlo.Sort):
            operands = foreign.trimmed(b, operands)
        if record in (hlo.Dot, hlo.Convolution) and not self.is_ours:
            given.texts.setdefault("operand_precision", DEFAULT_PRECISIONS)  # XLA leaves it out.
        found = _operand_fields(record, operands, given) | {"op": opcode}
        for spelling in spellings_of(record):
            found |= spelling.read(given)
        if record is hlo.Broadcast and "frontend_attributes" in given.texts:
            found |= _stretching(b, operands[0], given)
        fields = {name: found[name] for name in _field_names(record)}
        if self.is_dynamic or (record is hlo.Fusion and not self.is_ours):
            return foreign.build(b, record, fields)
        return b.emit(record, *fields.values())


def _with_parameters(computation: Computation, more: list[Instruction]) -> Computation:
    parameters = [*computation.parameters, *more]
    for number, x in enumerate(parameters):
        assert isinstance(x, hlo.Parameter)
        x.number = number
    return Computation.of(computation.name, parameters, computation.instructions, computation.root)


@cached
def _field_names(record: type[Instruction]) -> list[str]:
    return [field.name for field in dataclasses.fields(record) if field.name != "source"]


def _parse_source(text: str) -> Source:
    found = key_values(text)
    texts = (unquote(found.get(name, '""')) for name in ("op_type", "op_name", "source_file"))
    op_type, op_name, file = texts
    return Source(op_type, op_name, file, parse_int(found.get("source_line", "0")))


def _operands(text: str, ops: dict[str, XlaOp]) -> list[XlaOp]:
    names = map(_operand_name, split(text))
    try:
        return [ops[name] if name in ops else _element(name, ops) for name in names]
    except KeyError as error:
        raise HloError(f"the operand {shown(error.args[0])} is not defined before this") from None


def _operand_name(text: str) -> str:
    """It may follow its shape."""
    return (text.split() or [""])[-1].removeprefix("%")


def _element(text: str, ops: dict[str, XlaOp]) -> XlaOp:
    """XLA's short form of `get-tuple-element`: `name#0`."""
    name, *path = text.split("#")
    op = ops[name]
    for index in path:
        op = op.builder.get_tuple_element(op, parse_int(index))
    return op


def _operand_fields(record: type[Instruction], operands: list[XlaOp], given: Attributes) -> Fields:
    """Lists share the operands that the other fields leave, equally unless the text says."""
    lists, names = operand_lists(record), record.OPERAND_FIELDS
    if not lists and len(operands) == len(names):
        return dict(zip(names, operands, strict=True))
    spare = len(operands) - len(names) + len(lists)
    counts = given.take("operand_counts", tuple[int, ...], [spare // len(lists) for _ in lists])
    if len(counts) != len(lists) or sum(counts) != spare or min(counts, default=0) < 0:
        raise HloError(f"{len(operands)} operands do not fit ({', '.join(names)})")
    lengths, remaining = dict(zip(lists, counts, strict=True)), iter(operands)
    return {
        name: [next(remaining) for _ in range(lengths[name])] if name in lists else next(remaining)
        for name in names
    }


def _stretching(b: XlaBuilder, operand: XlaOp, given: Attributes) -> Fields:
    """Undoes `printer.squeezed`."""
    axes = key_values(given.text("frontend_attributes")).get(STRETCH_KEY)
    if axes is None or not isinstance(reshape := operand.instruction, hlo.Reshape):
        return {}
    dimensions = given.reader.read(f"{{{unquote(axes)}}}", tuple[int, ...])
    return {"operand": XlaOp(b, reshape.operand), "dimensions": dimensions}
