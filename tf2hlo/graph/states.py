"""The values that nodes keep between runs, such as a random node's counter."""

from typing import NamedTuple

import numpy as np

from tf2hlo.expression import Cell, Region, Tensor
from tf2hlo.graph.node import Site
from tf2hlo.kernels.context import Path
from tf2hlo.xla.ir.shape import Shape


class NodeState(NamedTuple):
    """With `entropy` it starts as fresh random bits."""

    name: str
    initial: np.ndarray
    entropy: bool = False


class StateSlot(NamedTuple):
    state: NodeState
    cell: Cell
    parameter: Tensor
    path: Path
    site: Site


class States:
    """Each is a parameter of the `entry`. A node has one for each chain of calls to it."""

    def __init__(self, entry: Region) -> None:
        self._entry = entry
        self._slots: dict[tuple[Path, Site], StateSlot] = {}

    def slots(self) -> list[StateSlot]:
        return list(self._slots.values())

    def slots_below(self, path: Path, site: Site) -> list[StateSlot]:
        """With their paths and sites counted from a call that leads to all of them."""
        return [
            x._replace(path=x.path[len(path) :], site=x.site[len(site) :]) for x in self.slots()
        ]

    def cell(self, path: Path, site: Site, initial: np.ndarray, entropy: bool) -> Cell:
        if (path, site) not in self._slots:
            state = NodeState("/".join(path[::2]), initial, entropy)
            parameter = Tensor(self._entry.add_parameter(Shape.array(initial.dtype, initial.shape)))
            slot = self._slots[path, site] = StateSlot(
                state, Cell(state.name), parameter, path, site
            )
            self._entry.write(slot.cell, parameter)
        return self._slots[path, site].cell
