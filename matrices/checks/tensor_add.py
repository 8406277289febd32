"""Add two tensors with MindSpore and compare every value with numpy's."""

import argparse

import framework
import numpy as np
import report
from mindspore import Tensor, nn

SHAPE = (2, 3, 16, 16)


class Add(nn.Cell):  # type: ignore[misc]
    def construct(self, left: Tensor, right: Tensor) -> Tensor:
        # The operator behind + is TensorAdd in 1.0 and Add later.
        return left + right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=framework.DEVICES, default="CPU")
    device = framework.start(parser.parse_args().device)

    left, right = np.random.RandomState(0).standard_normal((2, *SHAPE)).astype(np.float32)
    result = Add()(Tensor(left), Tensor(right)).asnumpy()
    if result.shape != SHAPE:
        raise report.Failed(f"the sum has the shape {result.shape}, not {SHAPE}")
    wrong = int(np.count_nonzero(~np.isclose(result, left + right, rtol=1e-6, atol=1e-6)))
    report.metrics(device=device, values=int(result.size))
    if wrong:
        raise report.Failed(f"{wrong} of {result.size} sums on the {device} differ from numpy's")
    print(f"{result.size} sums on the {device} equal numpy's")


if __name__ == "__main__":
    report.run(main)
