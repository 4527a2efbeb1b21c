"""Element-wise ops of one operand, and their gradients."""

import math

from tf2hlo.kernels.elementwise import opcode, register_formulas, same_size
from tf2hlo.xla.ir import dtypes
from tf2hlo.xla.ir.builder import XlaOp
from tf2hlo.xla.lib import special, trigonometry
from tf2hlo.xla.lib.arithmetic import conjugate, is_inf, is_nan, parts, square, zero_where_zero


def _round(x: XlaOp) -> XlaOp:
    return x if dtypes.is_integer(x.dtype) else x.builder.round_even(x)


def _angle(z: XlaOp) -> XlaOp:
    real, imaginary = parts(z)
    return z.builder.atan2(imaginary, real)


def _rsqrt_gradient(y: XlaOp, dy: XlaOp) -> XlaOp:
    y = conjugate(y)
    return zero_where_zero(dy, -0.5 * (dy * y) * square(y))


def _reciprocal_gradient(y: XlaOp, dy: XlaOp) -> XlaOp:
    return zero_where_zero(dy, -square(conjugate(y)) * dy)


register_formulas(
    {
        "Abs": abs,
        "Acos": trigonometry.acos,
        "Acosh": trigonometry.acosh,
        "Angle": _angle,
        "Asin": trigonometry.asin,
        "Asinh": trigonometry.asinh,
        "Atan": trigonometry.atan,
        "Atanh": trigonometry.atanh,
        "Ceil": opcode("ceil"),
        "ComplexAbs": abs,
        "Conj": conjugate,
        "Cos": opcode("cos"),
        "Cosh": trigonometry.cosh,
        "Digamma": lambda x: x.builder.select(x.eq(0), -math.inf, special.digamma(x)),
        "Erf": opcode("erf"),
        "Erfc": special.erfc,
        "Exp": opcode("exp"),
        "Expm1": opcode("expm1"),
        "Floor": opcode("floor"),
        "Imag": opcode("imag"),
        "Inv": lambda x: 1 / x,
        "Invert": opcode("not_"),
        "IsFinite": opcode("is_finite"),
        "IsInf": is_inf,
        "IsNan": is_nan,
        "Lgamma": special.lgamma,
        "Log": opcode("log"),
        "Log1p": opcode("log1p"),
        "LogicalNot": opcode("not_"),
        "Neg": opcode("neg"),
        "PopulationCount": lambda x: x.builder.popcnt(x).astype(dtypes.U8),
        "Real": opcode("real"),
        "Reciprocal": lambda x: 1 / x,
        "Rint": _round,
        "Round": _round,
        "Rsqrt": opcode("rsqrt"),
        "Sigmoid": opcode("logistic"),
        "Sign": opcode("sign"),
        "Sin": opcode("sin"),
        "Sinh": trigonometry.sinh,
        "Sqrt": opcode("sqrt"),
        "Square": square,
        "Tan": opcode("tan"),
        "Tanh": opcode("tanh"),
    }
)

register_formulas(
    {
        "InvGrad": _reciprocal_gradient,
        "ReciprocalGrad": _reciprocal_gradient,
        "RsqrtGrad": _rsqrt_gradient,
        "SigmoidGrad": lambda y, dy: dy * (y * (1 - y)),
        "SqrtGrad": lambda y, dy: zero_where_zero(dy, 0.5 * dy / conjugate(y)),
        "TanhGrad": lambda y, dy: dy * (1 - square(y)),
    },
    align=same_size,
)
