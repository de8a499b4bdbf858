"""The scripts behind the figures in the manual."""

import os

# As the command does. Idle BLAS threads spin, which would count as CPU time.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
