"""MobileNetV2. Run as: python mobilenetv2.py IMAGE"""

import math

from buffers import Buffer
from checkpoints import create_convolution, get_parameters
lazy from images import classify_image

from ukgen import ops

REPOSITORY = "timm/mobilenetv2_100.ra_in1k"
RELU6 = (0, 6)
STAGES = ((2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1))  # Blocks, and the first one's stride.


class BufferedConvolution:
    """A convolution with ReLU6, whose output is a view of `buffer`."""

    def __init__(self, weights, name, norm_name, buffer, stride=1, is_depthwise=False):
        self.buffer, self.stride = buffer, stride
        self.channel_count = len(weights[f"{name}.weight"])
        groups = self.channel_count if is_depthwise else 1
        self.layer = create_convolution(
            weights, name, norm_name, stride=stride, groups=groups, clamp=RELU6
        )

    def __call__(self, x, threads):
        batch_size, height, width, _ = x.shape
        height, width = math.ceil(height / self.stride), math.ceil(width / self.stride)
        out = self.buffer.get_view(batch_size, height, width, self.channel_count)
        return self.layer(x, out=out, threads=threads)


class InvertedResidual:
    def __init__(self, weights, name, buffers, stride, has_residual):
        self.expand = BufferedConvolution(weights, f"{name}.conv_pw", f"{name}.bn1", buffers[0])
        self.depthwise = BufferedConvolution(
            weights, f"{name}.conv_dw", f"{name}.bn2", buffers[1], stride, is_depthwise=True
        )
        self.project = create_convolution(weights, f"{name}.conv_pwl", f"{name}.bn3")
        self.has_residual = has_residual

    def __call__(self, x, threads):
        y = self.depthwise(self.expand(x, threads), threads)
        return self.project(y, residual=x if self.has_residual else None, threads=threads)


class MobileNetV2:
    def __init__(self, weights, threads=1):
        self.threads, buffers = threads, (Buffer(), Buffer())
        self.layers = [
            BufferedConvolution(weights, "conv_stem", "bn1", buffers[0], stride=2),
            BufferedConvolution(
                weights, "blocks.0.0.conv_dw", "blocks.0.0.bn1", buffers[1], is_depthwise=True
            ),
            create_convolution(weights, "blocks.0.0.conv_pw", "blocks.0.0.bn2"),
        ]
        for stage, (block_count, first_stride) in enumerate(STAGES, 1):
            for block in range(block_count):
                name, stride = f"blocks.{stage}.{block}", 1 if block else first_stride
                self.layers.append(InvertedResidual(weights, name, buffers, stride, block > 0))
        self.layers += [
            create_convolution(weights, "conv_head", "bn2", clamp=RELU6),
            ops.GlobalAveragePool(),
            ops.Linear(*get_parameters(weights, "classifier")),
        ]

    def __call__(self, x):
        """Maps float32 images of shape (batch, height, width, 3) to logits."""
        for layer in self.layers:
            x = layer(x, threads=self.threads)
        return x


if __name__ == "__main__":
    classify_image(MobileNetV2, REPOSITORY)
