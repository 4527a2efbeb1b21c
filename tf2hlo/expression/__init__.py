"""What flows along a graph's edges while it is being compiled."""

from tf2hlo.expression.base import (
    RESOURCE,
    STRING,
    VARIANT,
    Cell,
    Constant,
    OptionalValue,
    Resource,
    Tensor,
    Undefined,
    XlaExpression,
    as_expression,
)
from tf2hlo.expression.errors import CompileError
from tf2hlo.expression.lists import TensorList
from tf2hlo.expression.region import Region
