"""Train LeNet-5 with PyTorch for one epoch, as lenet.py does with MindSpore, and judge it on the test set."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import mnist
import numpy as np
import report
import torch
from torch import nn

BATCH = 32
REQUIRED_ACCURACY = 0.8


def lenet() -> nn.Module:
    def stage(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 5), nn.ReLU(), nn.MaxPool2d(2)]

    head = [nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, mnist.CLASSES)]
    net = nn.Sequential(*stage(1, 6), *stage(6, 16), nn.Flatten(), *head)
    for name, values in net.named_parameters():
        (nn.init.zeros_ if name.endswith("bias") else nn.init.xavier_uniform_)(values)
    return net


def batch_of(data: mnist.Split, chosen: object, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    index = np.asarray(chosen)
    images, labels = mnist.as_input(data.images[index]), data.labels[index].astype(np.int64)
    return torch.from_numpy(images).to(device), torch.from_numpy(labels).to(device)


def train_one_epoch(net: nn.Module, data: mnist.Split, device: str) -> int:
    """Returns the number of steps."""
    optimiser = torch.optim.SGD(net.parameters(), lr=0.01, momentum=0.9)
    steps = len(data.labels) // BATCH
    order = np.random.RandomState(1).permutation(len(data.labels))[: steps * BATCH]
    for step, chosen in enumerate(order.reshape(steps, BATCH), 1):
        images, labels = batch_of(data, chosen, device)
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(net(images), labels)
        if not torch.isfinite(loss):
            raise report.Failed(f"the loss became {loss.item()} at step {step}")
        loss.backward()
        optimiser.step()
    return steps


def accuracy_of(net: nn.Module, data: mnist.Split, device: str) -> float:
    right, count = 0, len(data.labels)
    with torch.no_grad():
        for start in range(0, count, 1000):
            images, labels = batch_of(data, range(start, min(start + 1000, count)), device)
            right += int((net(images).argmax(1) == labels).sum())
    return right / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--data", type=Path, required=True, help="a folder of MNIST-format files")
    options = parser.parse_args()
    train, test = (mnist.load(options.data, split) for split in ("train", "test"))
    if len(train.labels) < BATCH:
        raise report.Failed(f"one batch needs {BATCH} training images, and there are {len(train.labels)}")
    torch.manual_seed(1)
    # A net this small gains nothing from more, and threads that spin make a busy host many times slower.
    torch.set_num_threads(1)
    net = lenet().to(options.device)
    where = "GPU" if next(net.parameters()).is_cuda else "CPU"
    started = time.monotonic()
    steps = train_one_epoch(net, train, options.device)
    seconds = round(time.monotonic() - started, 2)
    accuracy = round(accuracy_of(net, test, options.device), 4)
    report.metrics(steps=steps, accuracy=accuracy, device=where, epoch_seconds=seconds)
    if accuracy < REQUIRED_ACCURACY:
        raise report.Failed(f"test accuracy {accuracy:.2%}; at least {REQUIRED_ACCURACY:.0%} is required")
    print(f"test accuracy {accuracy:.2%} after {steps} steps on the {where}")


if __name__ == "__main__":
    report.run(main)
