"""The end of an image classifier: pool, average, and a fully connected layer."""

import numpy as np

from ukgen import ops

random = np.random.default_rng(0)
features = random.random((1, 14, 14, 64), np.float32)

pool = ops.AveragePool2d(3, stride=2, padding="same")
pooled = pool(features)
print(pooled.shape, "by", pool.kernel_name(features))

classify = ops.Linear(random.standard_normal((10, 64), np.float32))
scores = ops.sigmoid(classify(ops.global_average_pool(pooled)))
print(ops.convert(scores, np.float16).shape)
