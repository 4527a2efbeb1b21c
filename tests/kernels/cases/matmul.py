import numpy as np

from tests.kernels.harness import case
from tests.kernels.samples import BF16, FLOATS, fails, raw, sample, samples, sweep

TRANSPOSES = [{"transpose_a": a, "transpose_b": b} for a in (False, True) for b in (False, True)]
ADJOINTS = [{}, {"adj_x": True}, {"adj_y": True}]


def einsum(id, *problems, dtype=np.float32, **options):
    """Each problem is an equation and its operands' shapes."""
    arrays = [sample(shape, dtype, -1, 1, i) for p in problems for i, shape in enumerate(p[1:])]

    def fn(*flat):
        given = iter(flat)
        return [raw("Einsum", [next(given) for _ in p[1:]], p[0]) for p in problems]

    return case("Einsum", fn, *arrays, id=id, **options)


def pairs(*shapes, dtype=np.float32):
    return samples([dtype], *shapes, low=-1, high=1)[0]


CASES = [
    sweep("MatMul", pairs((3, 3), (3, 3)), attributes=TRANSPOSES),
    sweep(
        "MatMul",
        *(pairs((2, 5), (5, 3), dtype=t) for t in (*FLOATS[1:], np.int32, np.complex64)),
        id="types",
    ),
    sweep("MatMul", pairs((2, 0), (0, 3)), pairs((0, 2), (2, 3)), id="empty"),
    fails("MatMul", "sizes", *pairs((2, 3), (4, 2))),
    sweep("BatchMatMul", pairs((2, 3, 3), (2, 3, 3), dtype=np.complex64), attributes=ADJOINTS),
    fails("BatchMatMul", "batch", *pairs((1, 2, 2), (3, 2, 2))),
    sweep(
        "BatchMatMulV2",
        pairs((2, 3, 4, 5), (5, 2)),
        pairs((4, 5), (3, 5, 2)),
        pairs((2, 1, 4, 5), (3, 5, 2)),
        pairs((0, 4, 5), (1, 5, 2)),
    ),
    fails("BatchMatMulV2", "batch", *pairs((2, 2, 2), (3, 2, 2))),
    sweep(
        "BatchMatMulV3",
        (sample((2, 3, 4), np.int8, -128, 127), sample((4, 2), np.uint8, 0, 255)),
        attributes=[{"Tout": np.int32}],
    ),
    sweep(
        "BatchMatMulV3",
        (sample((2, 3, 4), BF16), sample((2, 4, 2), np.int8)),
        attributes=[{"Tout": BF16}],
        id="mixed",
    ),
    einsum(
        "attention",
        ("abc,cde->abde", (2, 3, 4), (4, 2, 5)),
        ("aecd,abcd->acbe", (2, 3, 4, 5), (2, 6, 4, 5)),
        ("acbe,aecd->abcd", (2, 4, 6, 3), (2, 3, 4, 5)),
        ("abcd,cde->abe", (2, 3, 4, 2), (4, 2, 5)),
    ),
    einsum(
        "one-operand",
        ("abc->ca", (2, 3, 4)),
        ("aa->", (3, 3)),
        ("abaa->ba", (2, 3, 2, 2)),
        ("ab->aba", (2, 3)),
        ("...a->a...", (2, 3, 4)),
    ),
    einsum(
        "no-contraction",
        ("a,b->ba", (2,), (3,)),
        ("ab,b->ab", (2, 3), (3,)),
        ("ab,c->a", (2, 3), (4,)),
        (",a->a", (), (2,)),
    ),
    einsum(
        "ellipsis",
        ("...ab,...bc->...ac", (2, 1, 3, 4), (5, 4, 2)),
        ("a...b,b...->...a", (3, 1, 4), (4, 2)),
        ("...a,...a->...", (2, 3), (3,)),
    ),
    einsum("repeated", ("aab,bcc->aca", (2, 2, 3), (3, 4, 4)), dtype=np.complex128),
    einsum("integers", ("ab,bc->c", (2, 3), (3, 0)), ("a,a->", (5,), (5,)), dtype=np.int64),
    einsum("labels-do-not-broadcast", ("ab,ab->ab", (1, 2), (3, 2)), raises=True),
    einsum("contracted-sizes", ("ab,bc->ac", (2, 1), (3, 4)), raises=True),
    einsum("not-square", ("aa->a", (2, 3)), raises=True),
]
