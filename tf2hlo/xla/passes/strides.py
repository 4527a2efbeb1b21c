"""Leaves out the elements that a stride skips, back to the convolutions that would compute them.

A residual network halves an image with windows of one tap, so the block before them is needed at
only a quarter of its pixels.
"""

from tf2hlo.xla.ir import instructions as hlo
from tf2hlo.xla.ir.cloning import replace_instructions
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.instruction import Instruction
from tf2hlo.xla.options import CompilerOptions
from tf2hlo.xla.passes.pipeline import computation_pass

Strides = tuple[int, ...]  # For each axis. They start at the first element.


@computation_pass("hoist-strides")
def hoist_strides(computation: Computation, options: CompilerOptions) -> Computation:
    thinned, readers = _find(computation)
    if not any(isinstance(x, hlo.Convolution) for x in thinned):
        return computation
    new: dict[Instruction, Instruction] = {}
    replacements: dict[Instruction, Instruction] = {}
    for x in computation.instructions:
        if isinstance(x, hlo.Elementwise) and x in thinned:
            new[x] = x.rebuilt([new.get(y) or _sliced(y, thinned[x]) for y in x.operands], [])
        elif x in thinned:
            new[x] = _reading(_with_strides(x, thinned[x]), new)
        elif x in readers and x.operands[0] in new:
            replacements[x] = _reading(x, new)
    return replace_instructions(computation, replacements)


def _find(computation: Computation) -> tuple[dict[Instruction, Strides], set[Instruction]]:
    """Those of which every user wants the same few elements, and the users that skip the rest."""
    wanted: dict[Instruction, set[Strides | None]] = {computation.root: {None}}
    thinned, readers = dict[Instruction, Strides](), set[Instruction]()
    for x in reversed(computation.instructions):
        strides, *others = wanted.get(x, [None])
        if strides and not others and _can_thin(x, strides):
            thinned[x] = strides
        if isinstance(x, hlo.Elementwise):
            asked = [thinned.get(x)] * len(x.operands)
        else:
            first = _skipped(_with_strides(x, thinned[x]) if x in thinned else x)
            asked = [first, *[None] * len(x.operands)]
            readers.update([x] if first else [])
        for operand, own in zip(x.operands, asked, strict=False):
            wanted.setdefault(operand, set()).add(own)
    return thinned, readers


def _can_thin(x: Instruction, strides: Strides) -> bool:
    axes = {axis for axis, stride in enumerate(strides) if stride > 1}
    if not all(isinstance(x.shape.dims[axis], int) for axis in axes):
        return False
    if isinstance(x, hlo.Convolution):
        is_plain = all(w.base_dilation == 1 for w in x.window)
        return is_plain and axes.issubset(x.numbers.output_spatial)
    return isinstance(x, hlo.Elementwise)


def _window_axes(x: hlo.Convolution | hlo.ReduceWindow) -> tuple[int, ...]:
    return x.numbers.input_spatial if isinstance(x, hlo.Convolution) else (*range(len(x.window)),)


def _skipped(x: Instruction) -> Strides | None:
    """The strides with which it reads its first operand, if it reads nothing in between."""
    if not isinstance(x, hlo.Convolution | hlo.ReduceWindow) or x.shape.is_tuple:
        return None
    strides = [1] * x.operands[0].shape.rank
    for axis, w in zip(_window_axes(x), x.window, strict=True):
        strides[axis] = w.stride if w == hlo.WindowDim(1, w.stride) else 1
    return tuple(strides) if max(strides, default=1) > 1 else None


def _with_strides(x: Instruction, strides: Strides) -> Instruction:
    assert isinstance(x, hlo.Convolution)
    pairs = zip(x.window, x.numbers.output_spatial, strict=True)
    window = tuple(w._replace(stride=w.stride * strides[axis]) for w, axis in pairs)
    return x.rebuilt(x.operands, [], window=window)


def _reading(x: Instruction, new: dict[Instruction, Instruction]) -> Instruction:
    """The same, on the thinned first operand if there is one."""
    assert isinstance(x, hlo.Convolution | hlo.ReduceWindow)
    if x.operands[0] not in new or not (strides := _skipped(x)):
        return x
    pairs = zip(x.window, _window_axes(x), strict=True)
    window = tuple(w._replace(stride=w.stride // strides[axis]) for w, axis in pairs)
    return x.rebuilt([new[x.operands[0]], *x.operands[1:]], x.computations, window=window)


def _sliced(x: Instruction, strides: Strides) -> Instruction:
    return hlo.Slice(x, (0,) * x.shape.rank, x.shape.dims, strides, source=x.source)
