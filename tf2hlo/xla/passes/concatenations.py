"""Has products write their results straight into the concatenation that joins them.

A concatenation of concatenations, as in a densely connected network, becomes one array. Whatever
reads an inner one reads a slice of that.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from tf2hlo.xla.codegen.indices import estimate
from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.dims import Dim
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.ir.instructions.internal import Insert
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.aliasing import is_alias
from tf2hlo.xla.passes.pipeline import Pass, computation_pass

Users = Mapping[Instruction, Sequence[Instruction]]


def concatenation_pass(is_tiled: Callable[[Instruction], bool]) -> Pass:
    @computation_pass("concatenate-in-place")
    def concatenate_in_place(computation: Computation, options: CompilerOptions) -> Computation:
        joins = [x for x in computation.instructions if isinstance(x, hlo.Concatenate)]
        users = computation.users() if joins else {}
        epilogues = _epilogues(computation, users, is_tiled) if joins else set()
        outer = {y: x for x in joins for y in x.pieces if _nests_in(y, x, users)}
        position = {x: number for number, x in enumerate(computation.instructions if joins else ())}
        replacements: dict[Instruction, Instruction] = {}
        for x in (x for x in joins if x not in outer and x.static_offsets):
            parts = list(_parts(x, outer))
            pieces = [y for y, _, _ in parts if y not in outer]
            saved = sum(estimate(y.shape.byte_size) for y in pieces if y in epilogues)
            # Each piece is now a kernel of its own.
            if saved >= options.inserted_piece_bytes * len(pieces):
                replacements |= _inserted(x, parts, outer, position)
        return replace_instructions(computation, replacements)

    return concatenate_in_place


def _epilogues(
    computation: Computation, users: Users, is_tiled: Callable[[Instruction], bool]
) -> set[Instruction]:
    """The products and the element-wise work after them, as far as each has one user."""
    found = set[Instruction]()
    for x in computation.instructions:
        follows = (isinstance(x, hlo.Elementwise) or is_alias(x)) and found.intersection(x.operands)
        if (follows or is_tiled(x)) and len(users[x]) == 1:
            found.add(x)
    return found


def _nests_in(piece: Instruction, x: hlo.Concatenate, users: Users) -> bool:
    if not (isinstance(piece, hlo.Concatenate) and piece.dimension == x.dimension):
        return False
    joins = [y for y in users[piece] if isinstance(y, hlo.Concatenate)]
    is_alike = _across(piece) == _across(x)
    return is_alike and joins == [x] and x.pieces.count(piece) == 1


def _across(x: hlo.Concatenate) -> tuple[Dim, ...]:
    return x.shape.dims[: x.dimension] + x.shape.dims[x.dimension + 1 :]


Part = tuple[Instruction, Dim, hlo.Concatenate]  # With its offset, and what it is a piece of.


def _parts(whole: hlo.Concatenate, outer: Mapping[Instruction, Instruction]) -> Iterator[Part]:
    """The pieces and the inner concatenations, at any depth."""
    stack: list[tuple[hlo.Concatenate, Dim]] = [(whole, 0)]
    while stack:
        x, start = stack.pop()
        for piece, offset in zip(x.pieces, x.offsets, strict=False):
            yield piece, start + offset, x
            if isinstance(piece, hlo.Concatenate) and piece in outer:
                stack.append((piece, start + offset))


def _inserted(
    whole: hlo.Concatenate,
    parts: Sequence[Part],
    outer: Mapping[Instruction, Instruction],
    position: Mapping[Instruction, int],
) -> dict[Instruction, Instruction]:
    """Each concatenation inserts its own pieces, in the order in which they are computed."""
    axis, sizes = whole.dimension, whole.shape.dims
    starts = {piece: offset for piece, offset, _ in parts if piece in outer}
    order = sorted(parts, key=lambda part: (position[part[2]], position[part[0]]))
    so_far: tuple[Instruction, ...] = ()
    filled: dict[Instruction, Instruction] = {}
    for piece, offset, x in order:
        if piece not in outer:
            so_far = (Insert(piece, so_far, sizes, axis, offset, source=x.source),)
        filled[x] = so_far[0]
    for inner, start in starts.items():
        first = (*[0] * axis, start, *[0] * (len(sizes) - axis - 1))
        limits = tuple(a + n for a, n in zip(first, inner.shape.dims, strict=True))
        steps = (1,) * len(sizes)
        filled[inner] = hlo.Slice(filled[inner], first, limits, steps, source=inner.source)
    return filled
