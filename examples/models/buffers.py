"""Memory for a model's large intermediate arrays."""

import math
import threading

import numpy as np


class Buffer(threading.local):
    """Memory that layers reuse as `out`. Each thread has its own.

    A new array may cost page faults, and numpy does not align it to a cache line.
    """

    memory = np.empty(0, np.float32)

    def get_view(self, *shape):
        size = math.prod(shape)
        if size > len(self.memory):
            memory = np.empty(size + 16, np.float32)
            self.memory = memory[-memory.ctypes.data % 64 // 4 :]
        return self.memory[:size].reshape(shape)
