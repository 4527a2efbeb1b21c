import inspect

import numpy as np
import tensorflow as tf

from tests.kernels.harness import Variable, case
from tests.kernels.samples import sample

SCALARS = {
    **{"alpha": 0.3, "lr": 0.2, "rho": 0.9, "epsilon": 0.01, "momentum": 0.7, "lr_power": -0.5},
    **{"beta": 0.6, "beta1": 0.8, "beta2": 0.95, "beta1_power": 0.5, "beta2_power": 0.75},
    **{"l1": 0.9, "l2": 0.1, "l2_shrinkage": 0.05, "sign_decay": 0.4, "logbase": 1.5},
}
NESTEROV, FROZEN, WITHOUT_L1 = {"use_nesterov": True}, {"update_slots": False}, {"l1": 0.0}
FTRL = [{"lr_power": -0.7}, {"multiply_linear_by_lr": True}]
# Each op's count of variables, and the settings that it gets besides the usual ones.
RULES = {
    "AdaMax": (3, []),
    "Adadelta": (3, []),
    "Adagrad": (2, [FROZEN]),
    "AdagradDA": (3, [WITHOUT_L1]),
    "AdagradV2": (2, [FROZEN]),
    "Adam": (3, [NESTEROV]),
    "AdamWithAmsgrad": (4, []),
    "AddSign": (2, []),
    "CenteredRMSProp": (4, []),
    "Ftrl": (3, FTRL),
    "FtrlV2": (3, FTRL),
    "GradientDescent": (1, []),
    "KerasMomentum": (2, [NESTEROV]),
    "Momentum": (2, [NESTEROV]),
    "PowerSign": (2, []),
    "ProximalAdagrad": (2, [WITHOUT_L1]),
    "ProximalGradientDescent": (1, [WITHOUT_L1]),
    "RMSProp": (3, []),
}


def update(name, dtype=np.float32, shape=(2, 5), changes=None, **options):
    """Each set of changes makes one more step."""
    op, (count, variants) = getattr(tf.raw_ops, f"ResourceApply{name}"), RULES[name]
    names = list(inspect.signature(op).parameters)

    def fn(gradient, *variables):
        for change in changes or [{}, *variants]:
            given = {n: dtype(x) if type(x) is float else x for n, x in (SCALARS | change).items()}
            given.update(grad=gradient, delta=gradient, global_step=2)
            given.update((n, v.handle) for n, v in zip(names, variables, strict=False))
            op(**{n: given[n] for n in names if n in given})
        return [v.read_value() for v in variables]

    slots = [sample((2, 5), dtype, i + 1, 2 * i + 1.5, seed=i) for i in range(count - 1)]
    variables = map(Variable, [sample((2, 5), dtype, seed=9), *slots])
    return case(f"ResourceApply{name}", fn, sample(shape, dtype, -1, 1), *variables, **options)


def sparse_update(name, rows=(3, 0, 3, 1, 3, 0), **options):
    op, (count, variants) = getattr(tf.raw_ops, f"ResourceSparseApply{name}"), RULES[name]
    names = list(inspect.signature(op).parameters)

    def fn(gradient, indices, *variables):
        for change in [{}, *variants]:
            given = SCALARS | change | {"grad": gradient, "indices": indices, "global_step": 2}
            given.update((n, v.handle) for n, v in zip(names, variables, strict=False))
            op(**{n: given[n] for n in names if n in given})

    slots = [sample((5, 2), np.float32, i + 1, 2 * i + 1.5, seed=i) for i in range(count - 1)]
    variables = map(Variable, [sample((5, 2), seed=9), *slots])
    inputs = sample((len(rows), 2), np.float32, -1, 1), np.int32(rows)
    return case(f"ResourceSparseApply{name}", fn, *inputs, *variables, **options)


def refuses(name, **changes):
    return update(name, changes=[changes], id="-".join(changes), raises=True, dynamic=False)


CASES = [
    *(update(name, dynamic=name in ("Adam", "Ftrl")) for name in RULES),
    update("Adam", np.complex64, id="complex", dynamic=False),
    update("RMSProp", np.float16, id="half", dynamic=False),
    update("FtrlV2", np.float64, id="double", dynamic=False),
    update("Momentum", shape=(2, 1), id="gradient-shape", raises=True),
    *(
        sparse_update(name, dynamic=name == "AdagradV2")
        for name in RULES
        if hasattr(tf.raw_ops, f"ResourceSparseApply{name}")
    ),
    sparse_update("Adagrad", [], id="no-rows", dynamic=False),
    sparse_update("Adagrad", [1, 5], id="beyond", raises=True, dynamic=False),
    refuses("ProximalAdagrad", lr=0.0),
    refuses("ProximalAdagrad", l1=-1.0),
]
