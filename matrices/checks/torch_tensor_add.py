"""Add two tensors with PyTorch and compare every value with numpy's."""

import argparse

import numpy as np
import report
import torch

SHAPE = (2, 3, 16, 16)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    device = parser.parse_args().device
    left, right = np.random.RandomState(0).standard_normal((2, *SHAPE)).astype(np.float32)
    total = torch.from_numpy(left).to(device) + torch.from_numpy(right).to(device)
    name = "GPU" if total.is_cuda else "CPU"
    wrong = int(np.count_nonzero(~np.isclose(total.cpu().numpy(), left + right, rtol=1e-6, atol=1e-6)))
    report.metrics(device=name, values=left.size)
    if wrong:
        raise report.Failed(f"{wrong} of {left.size} sums on the {name} differ from numpy's")
    print(f"{left.size} sums on the {name} equal numpy's")


if __name__ == "__main__":
    report.run(main)
