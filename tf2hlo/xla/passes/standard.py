"""The passes that every backend runs, before its own and after its fusion."""

from tf2hlo.xla.passes.check_elimination import eliminate_checks
from tf2hlo.xla.passes.dot_merger import merge_dots
from tf2hlo.xla.passes.licm import licm
from tf2hlo.xla.passes.loop_state import FORWARDING
from tf2hlo.xla.passes.pipeline import Pipeline, rewrite_pass
from tf2hlo.xla.passes.schedule import order_updates, schedule
from tf2hlo.xla.passes.sibling_fusion import fuse_siblings
from tf2hlo.xla.passes.simplify import SIMPLIFICATIONS
from tf2hlo.xla.passes.sparse_sums import sparse_sums

simplify = rewrite_pass("simplify", SIMPLIFICATIONS, FORWARDING, required=True)
EARLY_PASSES = Pipeline(simplify, eliminate_checks, merge_dots, licm, sparse_sums)
LATE_PASSES = Pipeline(fuse_siblings, schedule, order_updates)
