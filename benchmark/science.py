"""Times the scientific programs beside TF and XLA, as compare.py does.

python science.py [--json FILE] [--seconds S] [WORKLOAD ...]
"""

from compare import run_suite
from science_workloads import RANDOM, SCIENCE

if __name__ == "__main__":
    run_suite(__doc__, SCIENCE, RANDOM)
