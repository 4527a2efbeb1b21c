"""The passes that every backend runs, before its own and after its fusion."""

from collections.abc import Sequence

from tf2hlo.xla.passes.branch_sinking import sink_into_branches
from tf2hlo.xla.passes.check_elimination import eliminate_checks
from tf2hlo.xla.passes.dot_merger import merge_dots
from tf2hlo.xla.passes.licm import Stays, licm_pass
from tf2hlo.xla.passes.loop_state import FORWARDING
from tf2hlo.xla.passes.pipeline import Pass, Pipeline, rewrite_pass
from tf2hlo.xla.passes.restacking import update_stacks
from tf2hlo.xla.passes.rewrite import Rules
from tf2hlo.xla.passes.schedule import order_updates, schedule
from tf2hlo.xla.passes.sibling_fusion import fuse_siblings
from tf2hlo.xla.passes.simplify import SIMPLIFICATIONS
from tf2hlo.xla.passes.sparse_sums import sparse_sums
from tf2hlo.xla.passes.strides import hoist_strides


def early_passes(
    *rules: Rules, stays_in_loops: Stays = lambda body: (), for_loops: Sequence[Pass] = ()
) -> Pipeline:
    """The `rules` join the first simplification. Passes `for_loops` see their dots unmerged."""
    simplify = rewrite_pass("simplify", SIMPLIFICATIONS, FORWARDING, *rules, required=True)
    licm = licm_pass(stays_in_loops)
    return Pipeline(
        *(simplify, eliminate_checks, hoist_strides, update_stacks),
        *((licm, *for_loops) if for_loops else ()),
        *(merge_dots, licm, sparse_sums, sink_into_branches),
    )


LATE_PASSES = Pipeline(fuse_siblings, schedule, order_updates)
