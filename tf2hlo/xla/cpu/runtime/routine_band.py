"""The QR iterations, as routine_band.h declares them."""

from typing import NamedTuple

from tf2hlo.xla.codegen.llvm import Module
from tf2hlo.xla.codegen.routines import bands
from tf2hlo.xla.codegen.script import script
from tf2hlo.xla.codegen.script_functions import export
from tf2hlo.xla.codegen.script_values import Number, Pointer, call
from tf2hlo.xla.cpu.machine.target import Target
from tf2hlo.xla.ir.dtypes import F64, S64


class _Basis(NamedTuple):
    address: Number

    @script
    def turn(self, rotation: bands.Rotation, i: Number, j: Number) -> None:
        if self.address != 0:
            call("turn_vectors", self.address, rotation.c, rotation.s, i, j)


def _band(n: Number, diagonal: Number, beside: Number, epsilon: Number) -> bands.Band:
    return bands.Band(n, Pointer.at(diagonal, F64), Pointer.at(beside, F64), epsilon)


def _symmetric(*given: Number) -> Number:
    *band, largest_entry, basis = given
    return bands.diagonalise_symmetric(bands.Team(), _band(*band), largest_entry, _Basis(basis))


def _bidiagonal(*given: Number) -> Number:
    *band, left, right = given
    return bands.diagonalise_bidiagonal(bands.Team(), _band(*band), _Basis(left), _Basis(right))


def define(module: Module, target: Target) -> None:
    band = S64, S64, S64, F64
    export(module, "diagonalise_symmetric", _symmetric, (*band, F64, S64))
    export(module, "diagonalise_bidiagonal", _bidiagonal, (*band, S64, S64))
