"""LeNet-5 and its training step, in the part of MindSpore's API that has not changed since 1.0."""

from __future__ import annotations

from typing import TYPE_CHECKING

import mnist
import numpy as np
from mindspore import Tensor, nn

if TYPE_CHECKING:
    from numpy.typing import NDArray

BATCH = 32
SEED = 1
LEARNING_RATE = 0.01
MOMENTUM = 0.9


class LeNet(nn.Cell):  # type: ignore[misc]
    """numpy draws the first weights, so that every version of MindSpore starts from the same ones."""

    def __init__(self) -> None:
        super().__init__()
        random = np.random.RandomState(SEED)
        self.edges = nn.Conv2d(1, 6, 5, pad_mode="valid", weight_init=_xavier(random, 6, 1, 5, 5))
        self.shapes = nn.Conv2d(6, 16, 5, pad_mode="valid", weight_init=_xavier(random, 16, 6, 5, 5))
        self.wide = _dense(random, 400, 120)
        self.narrow = _dense(random, 120, 84)
        self.scores = _dense(random, 84, mnist.CLASSES)
        self.relu = nn.ReLU()
        self.halve = nn.MaxPool2d(kernel_size=2, stride=2)
        self.flatten = nn.Flatten()

    def construct(self, images: Tensor) -> Tensor:
        edges = self.halve(self.relu(self.edges(images)))
        features = self.flatten(self.halve(self.relu(self.shapes(edges))))
        return self.scores(self.relu(self.narrow(self.relu(self.wide(features)))))


def _xavier(random: np.random.RandomState, outputs: int, inputs: int, *window: int) -> Tensor:
    bound = np.sqrt(6 / ((inputs + outputs) * np.prod(window)))
    return Tensor(random.uniform(-bound, bound, (outputs, inputs, *window)).astype(np.float32))


def _dense(random: np.random.RandomState, inputs: int, outputs: int) -> nn.Cell:
    return nn.Dense(inputs, outputs, weight_init=_xavier(random, outputs, inputs), bias_init="zeros")


def training_step(net: nn.Cell) -> nn.Cell:
    """A cell that takes a batch of images and labels, updates `net` and returns the loss."""
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    optimiser = nn.Momentum(net.trainable_params(), LEARNING_RATE, MOMENTUM)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimiser)
    step.set_train()
    return step


def predict(net: nn.Cell, images: NDArray[np.uint8]) -> NDArray[np.int64]:
    """The class of each image."""
    net.set_train(False)
    classes = np.zeros(len(images), np.int64)
    for start in range(0, len(images), BATCH):
        # The last batch is filled up: a second shape would compile a second graph.
        batch = np.resize(images[start : start + BATCH], (BATCH, mnist.SIDE, mnist.SIDE))
        logits = net(Tensor(mnist.as_input(batch))).asnumpy()
        classes[start : start + BATCH] = logits.argmax(axis=1)[: len(images) - start]
    return classes
