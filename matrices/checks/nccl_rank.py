"""One rank of the NCCL check: MindSpore's own init(), then an all-reduce with every value checked."""

import framework
import numpy as np
import report
from mindspore import Tensor, nn
from mindspore.communication.management import get_group_size, get_rank, init
from mindspore.ops import operations


class Sum(nn.Cell):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.all_reduce = operations.AllReduce()

    def construct(self, values: Tensor) -> Tensor:
        return self.all_reduce(values)


def main() -> None:
    framework.start("GPU")
    # Each step is announced before it starts, so that a hang shows where it is.
    print("init('nccl')", flush=True)
    init("nccl")
    rank, size = get_rank(), get_group_size()
    print("all-reduce", flush=True)
    pattern = np.arange(1, 4097, dtype=np.float32).reshape(64, 64)
    total = Sum()(Tensor(pattern * (rank + 1))).asnumpy()
    if not np.array_equal(total, pattern * sum(range(1, size + 1))):
        raise report.Failed("the all-reduce gave wrong sums")
    print(f"finished as {rank} of {size}", flush=True)


if __name__ == "__main__":
    report.run(main)
