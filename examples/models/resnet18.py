"""ResNet-18. Run as: python resnet18.py IMAGE"""

import math
from functools import partial

from checkpoints import create_convolution, get_parameters
lazy from images import classify_image

from ukgen import ops

REPOSITORY = "timm/resnet18.a1_in1k"
RELU = (0, math.inf)  # A clamp applies after the residual is added; an activation, before.


class BasicBlock:
    def __init__(self, weights, name, stride):
        create = partial(create_convolution, weights)
        self.first = create(f"{name}.conv1", f"{name}.bn1", stride=stride, clamp=RELU)
        self.second = create(f"{name}.conv2", f"{name}.bn2", clamp=RELU)
        self.downsample = None
        if stride > 1:
            self.downsample = create(f"{name}.downsample.0", f"{name}.downsample.1", stride=stride)

    def __call__(self, x, threads):
        shortcut = self.downsample(x, threads=threads) if self.downsample else x
        return self.second(self.first(x, threads=threads), residual=shortcut, threads=threads)


class ResNet18:
    def __init__(self, weights, threads=1):
        self.threads = threads
        self.layers = [
            create_convolution(weights, "conv1", "bn1", stride=2, clamp=RELU),
            ops.MaxPool2d(3, stride=2, padding=1),
            *(
                BasicBlock(weights, f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1)
                for stage in (1, 2, 3, 4)
                for block in (0, 1)
            ),
            ops.GlobalAveragePool(),
            ops.Linear(*get_parameters(weights, "fc")),
        ]

    def __call__(self, x):
        """Maps float32 images of shape (batch, height, width, 3) to logits."""
        for layer in self.layers:
            x = layer(x, threads=self.threads)
        return x


if __name__ == "__main__":
    classify_image(ResNet18, REPOSITORY)
