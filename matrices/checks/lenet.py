"""Train LeNet-5 for one epoch, then judge it on the test images. Leaves lenet.ckpt in the working folder."""

from __future__ import annotations

import argparse
import math
import time
from pathlib import Path

import framework
import lenet_model
import mnist
import numpy as np
import report
from lenet_model import BATCH
from mindspore import Tensor, nn
from mindspore.train.serialization import save_checkpoint

REQUIRED_ACCURACY = 0.8
CURVE_POINTS = 50
CHECKPOINT = Path("lenet.ckpt")


def train_one_epoch(net: nn.Cell, data: mnist.Split) -> list[float]:
    """Return each step's loss."""
    step = lenet_model.training_step(net)
    order = np.random.RandomState(lenet_model.SEED).permutation(len(data.labels))
    losses: list[float] = []
    for start in range(0, len(order) - BATCH + 1, BATCH):
        chosen = order[start : start + BATCH]
        images, labels = mnist.as_input(data.images[chosen]), data.labels[chosen].astype(np.int32)
        loss = float(step(Tensor(images), Tensor(labels)).asnumpy().mean())
        if not math.isfinite(loss):
            raise report.Failed(f"the loss became {loss} at step {len(losses) + 1}")
        losses.append(loss)
    return losses


def curve(losses: list[float]) -> list[float]:
    """Means over equal stretches of the epoch: one batch's loss is too noisy to plot."""
    stretches = np.array_split(np.array(losses), min(CURVE_POINTS, len(losses)))
    return [round(float(stretch.mean()), 4) for stretch in stretches]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=framework.DEVICES, default="CPU")
    parser.add_argument("--data", type=Path, required=True, help="a folder of MNIST-format files")
    options = parser.parse_args()
    train, test = mnist.load(options.data, "train"), mnist.load(options.data, "test")
    if len(train.labels) < BATCH:
        raise report.Failed(f"the training set has {len(train.labels)} images; one batch needs {BATCH}")
    device = framework.start(options.device)

    net = lenet_model.LeNet()
    started = time.monotonic()
    losses = train_one_epoch(net, train)
    seconds = time.monotonic() - started
    accuracy = float(np.mean(lenet_model.predict(net, test.images) == test.labels))
    save_checkpoint(net, str(CHECKPOINT))
    CHECKPOINT.chmod(0o644)  # MindSpore leaves it readable by its owner alone.

    report.metrics(
        steps=len(losses),
        accuracy=round(accuracy, 4),
        device=device,
        epoch_seconds=round(seconds, 2),
        loss=curve(losses),
    )
    outcome = f"test accuracy {accuracy:.2%} after {len(losses)} steps on the {device}"
    if accuracy < REQUIRED_ACCURACY:
        raise report.Failed(f"{outcome}; at least {REQUIRED_ACCURACY:.0%} is required")
    print(outcome)


if __name__ == "__main__":
    report.run(main)
