"""Times language models and encoders beside TF and XLA, as compare.py does.

python models.py [--json FILE] [--seconds S] [WORKLOAD ...]
"""

from compare import run_suite
from model_workloads import MODELS

if __name__ == "__main__":
    run_suite(__doc__, MODELS)
