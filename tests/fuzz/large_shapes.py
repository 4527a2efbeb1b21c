"""The shapes of large programs, for about so many `elements`."""

import math

from tests.fuzz.cases import SIZES

_NARROW = [1, 1, 1, 2, 3, 8, 16, 33]


def any_shape(stream, elements, rank=None):
    """One axis may hold them all, or each a share."""
    rank = rank or stream.randint(1, 4)
    weights = [stream.random() ** 2 for _ in range(rank)]
    sizes = [max(round(elements ** (weight / sum(weights))), 1) for weight in weights]
    return [1 << round(math.log2(n)) if stream.random() < 0.3 else n for n in sizes]


def some_axes(stream, rank):
    return sorted(stream.sample(range(rank), stream.choice([rank, stream.randint(1, rank)])))


def product(stream, elements):
    """The batch, rows, depth and columns of a deep product, or of one that is large all round."""
    batch = stream.choice([1, 1, 1, 2, 5])
    if stream.random() < 0.7:
        rows, columns = stream.choices(_NARROW, k=2)
        return batch, rows, elements // (batch * (rows + columns)), columns
    sizes = [stream.choice([1, 5, 16]), *any_shape(stream, elements // 2048, 3)]
    stream.shuffle(rest := [20 * size + stream.randrange(9) for size in sizes[1:]])
    return batch, sizes[0] if stream.random() < 0.4 else rest[0], rest[1], rest[2]


def images(stream, elements, longest_side, features=None):
    """As [batch, height, width, feature]."""
    features = features or stream.choice([1, 3, 4, 8, 17, 32])
    longest_side = min(longest_side, math.isqrt(elements // features) + 3)
    sides = [stream.randint(longest_side // 2, longest_side) for _ in range(2)]
    return [max(elements // (features * math.prod(sides)), 1), *sides, features]


def wide_images(stream):
    """Images and a count of filters that repay Winograd's transforms."""
    features, filters = (stream.choice([48, 64, 64, 65, 96]) for _ in range(2))
    return images(stream, stream.randint(1, 2) * 1000 * features, 40, features), filters


def attention(stream):
    """The heads, queries, keys and features of scores that far exceed a cache."""
    heads, keys = stream.choice([1, 2, 3, 12]), stream.randint(300, 1200)
    return (
        heads,
        stream.randint(1_100_000, 1_600_000) // (heads * keys),
        keys,
        stream.choice(SIZES[4:14]),
    )
