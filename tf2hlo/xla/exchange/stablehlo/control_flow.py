"""Calls, branches and loops. A region may use any value around it, which HLO has to pass in."""

from collections.abc import Callable, Iterable, Sequence

from tf2hlo.xla.exchange.stablehlo.scope import Scope, Site, operation
from tf2hlo.xla.exchange.stablehlo.syntax import Block, Value
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.ir.computation import Computation
from tf2hlo.xla.ir.errors import HloError, UnsupportedError


@operation("func.call")
def _call(site: Site, *arguments: XlaOp) -> list[XlaOp]:
    return site.call(site["callee"], arguments)


@operation("sdy.named_computation", "sdy.manual_computation")
def _whole_region(site: Site, *arguments: XlaOp) -> list[XlaOp]:
    (block,) = site.op.regions
    if [x.shape for x in block.arguments] != [x.shape for x in site.op.operands]:
        raise UnsupportedError("it divides arrays among several devices")
    return site.scope.run(block, arguments, site.values)


class _Entrance:
    """The tuple that takes a state, and some values from around them, into regions."""

    def __init__(self, site: Site, state: Sequence[XlaOp], used: Iterable[Value]) -> None:
        self.site, self.count = site, len(state)
        self.rebuilders = {x: site.scope.rebuilder(site.values[x]) for x in used}
        self.passed = [x for x, rebuild in self.rebuilders.items() if rebuild is None]
        self.argument = site.b.tuple([*state, *(site.values[x] for x in self.passed)])

    def computation(
        self, name: str, body: Callable[[Scope, list[XlaOp], dict[Value, XlaOp]], XlaOp]
    ) -> Computation:
        b = self.site.b.sub_builder(name)
        parts = b.untuple(b.parameter(0, self.argument.shape))
        around = {x: rebuild(b) for x, rebuild in self.rebuilders.items() if rebuild}
        around.update(zip(self.passed, parts[self.count :], strict=True))
        return b.build(body(Scope(b, self.site.scope.linkage), parts[: self.count], around))


@operation("case", "if")
def _branch(site: Site, selector: XlaOp) -> list[XlaOp]:
    """A branch that is not taken may be for another platform, so it is not even built."""
    blocks = site.op.regions
    if (known := site.scope.inference.analyze_constant(selector).get_value()) is not None:
        index = int(not known) if site.op.name.endswith("if") else int(known)
        return site.scope.run(blocks[index if 0 <= index < len(blocks) else -1], [], site.values)

    def branch(block: Block) -> tuple[Computation, XlaOp]:
        entrance = _Entrance(site, [], block.captured)
        built = entrance.computation(
            "branch", lambda s, _, around: s.b.tuple(s.run(block, [], around))
        )
        return built, entrance.argument

    branches, arguments = zip(*map(branch, blocks), strict=True)
    return site.b.untuple(site.b.conditional(selector, branches, arguments))


@operation("while")
def _while(site: Site, *inits: XlaOp) -> list[XlaOp]:
    """What the body hands on unchanged is no part of the state, so a size in it stays known."""
    condition, body = site.op.regions
    outer = site.op.operands
    places = [i for i, x in enumerate(body.arguments) if body.results[i] is not x]
    fixed = [x for i, x in enumerate(outer) if i not in places]
    entrance = _Entrance(
        site, [inits[i] for i in places], [*fixed, *condition.captured, *body.captured]
    )

    def arguments(state: Sequence[XlaOp], around: dict[Value, XlaOp]) -> list[XlaOp]:
        changing = dict(zip(places, state, strict=True))
        return [changing[i] if i in changing else around[x] for i, x in enumerate(outer)]

    def goes_on(scope: Scope, state: list[XlaOp], around: dict[Value, XlaOp]) -> XlaOp:
        return scope.run(condition, arguments(state, around), around)[0]

    def step(scope: Scope, state: list[XlaOp], around: dict[Value, XlaOp]) -> XlaOp:
        results = scope.run(body, arguments(state, around), around)
        kept = [_shaped_like(results[i], old) for i, old in zip(places, state, strict=True)]
        return scope.b.tuple([*kept, *(around[x] for x in entrance.passed)])

    computations = entrance.computation("condition", goes_on), entrance.computation("body", step)
    last = site.b.untuple(site.b.while_(*computations, entrance.argument))
    return arguments(last[: len(places)], dict(zip(outer, inits, strict=True)))


def _shaped_like(new: XlaOp, old: XlaOp) -> XlaOp:
    if not new.shape.same_structure(old.shape):
        raise HloError(f"the body turns {old.shape} into {new.shape}")
    if not new.shape.is_tuple:
        return new.builder.refine(new, old.dims)
    b = new.builder
    return b.tuple(map(_shaped_like, b.untuple(new), b.untuple(old)))
