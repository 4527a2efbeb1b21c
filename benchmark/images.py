"""Times more image models beside TF and XLA, by compare.py's method.

python images.py [--json FILE] [--seconds S] [WORKLOAD ...]
"""

from compare import run_suite
from image_workloads import IMAGE_WORKLOADS

if __name__ == "__main__":
    run_suite(__doc__, IMAGE_WORKLOADS)
