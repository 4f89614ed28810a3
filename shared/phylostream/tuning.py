"""Set a process up for many small numerical jobs."""

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

LARGE_BLOCK = 30 * 2**20  # just under the most that glibc will learn to keep


def tune_process() -> None:
    """Call once in each process that handles images. Cores are used by running more processes."""
    cv2.setNumThreads(1)
    threadpool_limits(1)
    # Once it has freed a block this large, glibc reuses the memory of smaller ones. Otherwise it hands every
    # temporary array back to the kernel, and faulting it in again takes a third of all the time.
    np.empty(LARGE_BLOCK, np.uint8)
