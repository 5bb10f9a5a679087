"""The command line of the ImageNet classifiers."""

import argparse

import numpy as np
from checkpoints import load_weights
from PIL import Image, ImageOps

from ukgen import ops

MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def load_image(path, size=224):
    """A normalized batch of one image, channels last."""
    image = ImageOps.fit(Image.open(path).convert("RGB"), (size, size))
    return (np.asarray(image, np.float32)[None] / 255 - MEAN) / DEVIATION


def classify_image(model_class, repository):
    parser = argparse.ArgumentParser(description="Prints the five most probable ImageNet classes.")
    parser.add_argument("image", help="path of an image file")
    image = load_image(parser.parse_args().image)
    (probabilities,) = ops.softmax(model_class(load_weights(repository))(image))
    for index in np.argsort(-probabilities)[:5]:
        print(f"class {index}: {probabilities[index]:.1%}")
