import numpy as np
import tensorflow as tf

from tests.kernels.array_inputs import unranked
from tests.kernels.harness import case

x = np.arange(24, dtype=np.float32).reshape(4, 3, 2)
ops, F32, i32 = tf.raw_ops, {"element_dtype": tf.float32}, np.int32


def empty(shape=-1, most=-1, dtype=tf.float32):
    return ops.EmptyTensorList(element_shape=shape, max_num_elements=most, element_dtype=dtype)


def reserve(count, shape=-1):
    return ops.TensorListReserve(element_shape=shape, num_elements=count, **F32)


def rows(y):
    return ops.TensorListFromTensor(tensor=y, element_shape=[-1] * (len(y.shape) - 1))


def flat(y):
    return tf.reshape(y, [-1])


def push(items, *values):
    for value in values:
        items = ops.TensorListPushBack(input_handle=items, tensor=value)
    return items


def pop(items, dtype=tf.float32):
    return ops.TensorListPopBack(input_handle=items, element_shape=-1, element_dtype=dtype)


def get(items, index, shape=-1):
    return ops.TensorListGetItem(input_handle=items, index=index, element_shape=shape, **F32)


def put(items, index, value, grow=False):
    return ops.TensorListSetItem(
        input_handle=items, index=index, item=value, resize_if_index_out_of_bounds=grow
    )


def stack(items, shape=-1, count=-1):
    return ops.TensorListStack(input_handle=items, element_shape=shape, num_elements=count, **F32)


def gather(items, indices):
    return ops.TensorListGather(input_handle=items, indices=indices, element_shape=-1, **F32)


def concat(items, shape=-1, leading=()):
    leading = tf.constant(leading, tf.int64)
    return ops.TensorListConcatV2(
        input_handle=items, element_shape=shape, leading_dims=leading, **F32
    )


def split(y, lengths):
    return ops.TensorListSplit(tensor=y, element_shape=-1, lengths=lengths)


def push_and_pop(y):
    rest, last = pop(push(empty(), y[0], y[1], y[2, :1]))
    return last, stack(rest), ops.TensorListLength(input_handle=rest)


def shapes_in_a_list(y):
    items = push(empty(dtype=tf.int32), tf.shape(y), tf.shape(y), tf.shape(y[1:]))
    stacked = ops.TensorListStack(input_handle=items, element_shape=-1, element_dtype=tf.int32)
    return stacked, pop(items, tf.int32)[1]


def lists_in_a_list(y):
    outer = push(empty(dtype=tf.variant), rows(y), rows(y[1:, :2]), empty())
    outer, nothing = pop(outer, tf.variant)
    outer, second = pop(outer, tf.variant)
    first = pop(outer, tf.variant)[1]
    return stack(first), stack(second), ops.TensorListLength(input_handle=nothing)


def lists_saved_by_a_loop(y):
    def step(i, items, saved):
        return i + 1, put(items, i, -y[i]), push(saved, items)

    saved = tf.while_loop(lambda i, *_: i < 3, step, [0, rows(y), empty(dtype=tf.variant)])[2]
    return stack(pop(saved, tf.variant)[1])


def element_shapes(y):
    lists = empty(), rows(y), reserve(1, [2, -1]), reserve(1, tf.shape(y))
    return [ops.TensorListElementShape(input_handle=z, shape_type=tf.int64) for z in lists]


def holes(y, index):
    one = put(reserve(3), index, y[0])
    two = put(one, 0, y[1, :2])
    return (
        get(reserve(2, [2]), 1),
        stack(one),
        get(one, 0, [5, 2]),
        get(two, 1, [1, 1]),
        get(two, 0),
    )


def uneven_then_even(y):
    items = put(put(reserve(3), 0, y[0, :1]), 1, y[1])
    return gather(items, [1, 2, 1]), stack(put(items, 0, y[2]))


def resize(y, size):
    return stack(ops.TensorListResize(input_handle=rows(y), size=size))


def scatters(y, indices):
    options = {"tensor": y, "indices": indices}
    return [
        stack(ops.TensorListScatter(**options, element_shape=-1)),
        stack(ops.TensorListScatterV2(**options, element_shape=[-1, 2], num_elements=7)),
        gather(
            ops.TensorListScatterIntoExistingList(input_handle=rows(-y), **options), [0, 1, 2, 3, 5]
        ),
    ]


def concatenations(y):
    return [
        concat(rows(y)),
        concat(push(empty(), y[0], y[1, :1], y[2, :0])),
        concat(put(reserve(3), 1, y[0]), leading=[1, 3, 2]),
        concat(reserve(2, [3, 2])),
        concat(empty(), [-1, 2]),
        ops.TensorListConcat(input_handle=rows(y), **F32),
    ]


def sums(y, index):
    single = put(reserve(tf.shape(y)[0]), index, y[0])
    dense = ops.AddN(inputs=[single, single, rows(y), ops.ZerosLike(x=rows(y)), rows(-2 * y)])
    uneven = push(empty(), y[0], y[1, :1])
    apart = ops.AddN(inputs=[put(reserve(2), 0, y[0]), put(reserve(2), 1, y[1, :1])])
    total = ops.AddN(inputs=[uneven, apart, ops.ZerosLike(x=uneven), uneven])
    return stack(dense), concat(total), stack(ops.ZerosLike(x=rows(y)))


def fails(op, fn, *args, id):
    return case(op, fn, *args, id=id, raises=True)


def with_holes(y, shape, leading):
    items = ops.TensorListSetItem(input_handle=reserve(3), index=1, item=y)
    given = {"element_shape": shape, "leading_dims": np.int64(leading)}
    return ops.TensorListConcatV2(input_handle=items, **given, **F32)


def of_another_rank(y, index):
    items = ops.TensorListSetItem(input_handle=reserve(2), index=1, item=y)
    return flat(ops.TensorListGetItem(input_handle=items, index=index, element_shape=[5], **F32))


def vector_of_lists(x):
    lists = [tf.raw_ops.TensorListFromTensor(tensor=y, element_shape=-1) for y in (x, x[1:] * 2)]
    return [
        tf.raw_ops.TensorListStack(input_handle=own, element_shape=-1, element_dtype=x.dtype)
        for own in tf.unstack(tf.stack(lists))
    ]


CASES = [
    case(("Pack", "Unpack"), vector_of_lists, np.float32([1, 2, 3]), id="lists"),
    case(
        ("TensorListPushBack", "EmptyTensorList", "TensorListPopBack", "TensorListLength"),
        push_and_pop,
        x,
    ),
    case("TensorListPushBack", shapes_in_a_list, x, id="shapes"),
    case("TensorListPushBack", lists_in_a_list, x, id="lists"),
    case("TensorListPushBack", lists_saved_by_a_loop, x, id="lists_in_loop"),
    fails("TensorListPushBack", lambda y: stack(push(empty(most=1), y, y)), x, id="full"),
    fails("TensorListPushBack", lambda y: stack(push(empty([3, 3]), y[0])), x, id="wrong_shape"),
    fails("TensorListPopBack", lambda y: pop(rows(y))[1], x[:0], id="empty"),
    case("TensorListElementShape", element_shapes, x),
    case(("TensorListGetItem", "TensorListFromTensor"), lambda y, i: get(rows(y), i), x, i32(3)),
    case(("TensorListGetItem", "TensorListReserve"), holes, x, i32(2), id="holes"),
    fails("TensorListGetItem", lambda y, i: get(rows(y), i), x, i32(4), id="beyond"),
    fails("TensorListGetItem", lambda i: get(reserve(2), i), i32(0), id="unknown_shape"),
    case("TensorListSetItem", lambda y, i: stack(put(rows(y), i, y[0], grow=True)), x, i32(6)),
    fails("TensorListSetItem", lambda y, i: stack(put(rows(y), i, y[0])), x, i32(4), id="beyond"),
    fails("TensorListReserve", lambda n: stack(reserve(n, [1])), i32(-2), id="negative"),
    case("TensorListStack", uneven_then_even, x),
    case("TensorListStack", lambda n: stack(reserve(n), [2]), i32(0), id="empty"),
    fails("TensorListStack", lambda y: stack(push(empty(), y, y[1:])), x, id="uneven"),
    fails("TensorListStack", lambda y: stack(rows(y), count=3), x, id="count"),
    case("TensorListGather", lambda y, i: gather(rows(y), i), x, i32([3, 0, 3])),
    fails("TensorListGather", lambda y, i: gather(rows(y), i), x, i32([0, 4]), id="beyond"),
    case("TensorListResize", lambda y, n: [resize(y, n), resize(y, n + 4)], x, i32(2)),
    case(
        ("TensorListScatter", "TensorListScatterV2", "TensorListScatterIntoExistingList"),
        scatters,
        x,
        i32([5, 0, 2, 0]),
    ),
    case(("TensorListConcatV2", "TensorListConcat"), concatenations, x),
    case(
        "TensorListSplit",
        lambda y, n: [get(split(y, n), 2), concat(split(y, n))],
        x,
        np.int64([1, 0, 3]),
    ),
    fails("TensorListSplit", lambda y, n: get(split(y, n), 0), x, np.int64([1, 2]), id="short"),
    case(("AddN", "ZerosLike"), sums, x, i32(1)),
    *(case("TensorListGetItem", of_another_rank, x, i32(i), id=f"rank-{i}") for i in range(2)),
    case("TensorListConcatV2", lambda y: with_holes(y, [-1, 2], []), x[0], id="inferred"),
    case("TensorListConcatV2", lambda y: with_holes(y, [3, 2], [1]), x[0], id="leading"),
    case("TensorListConcatV2", lambda y: with_holes(y, [2, 2], []), x[0], id="length", raises=True),
    case(
        "TensorListPopBack", lambda y: flat(pop(pop(push(empty(), y, y[0]))[0])[1]), x, id="ranks"
    ),
    case(
        "TensorListStack", lambda y: flat(stack(push(empty(), y, y[0]))), x, id="ranks", raises=True
    ),
    case(
        "AddN",
        lambda y: stack(tf.add_n([reserve(1, unranked(tf.shape(z))) for z in (y, y[0])])),
        x,
        id="shapes",
        raises=True,
    ),
]
