"""Train LeNet with Lite on this machine, and see the loss fall."""

import math
from statistics import mean

import external
import lite_files
import lite_runtime
import report

STEPS = 200
WINDOW = 20
# A model that learns nothing wanders within a few percent of ln(10).
REQUIRED_RATIO = 0.7


def judge(output: str, where: str) -> None:
    """Judge what `train_lenet train` printed. Its exit status is no proof: Lite can run without learning."""
    losses = [float(line.split()[1]) for line in output.splitlines() if line.startswith("loss ")]
    if len(losses) != STEPS:
        last = (output.strip() or "no output").splitlines()[-1]
        raise report.Failed(f"training on {where} stopped after {len(losses)} of {STEPS} steps: {last}")
    if not all(map(math.isfinite, losses)):
        raise report.Failed(f"the loss on {where} is not a finite number")
    first, final = mean(losses[:WINDOW]), mean(losses[-WINDOW:])
    report.metrics(steps=STEPS, first_loss=round(first, 4), last_loss=round(final, 4), device=where)
    outcome = f"the loss on {where} went from {first:.3f} to {final:.3f} in {STEPS} steps"
    if not final < first * REQUIRED_RATIO:
        raise report.Failed(f"{outcome}; it must fall by {1 - REQUIRED_RATIO:.0%}")
    print(outcome)


def main() -> None:
    options = lite_files.parser(__doc__).parse_args()
    runtime = lite_runtime.installed()[lite_runtime.HOST]
    if not runtime.can_train:
        raise report.Skipped("the mindspore-lite wheels have no training runtime; the release archives do")
    program = options.programs / runtime.target / lite_runtime.PROGRAM
    files = [options.models / name for name in (lite_files.TRAINING_MODEL, *lite_files.TRAINING_SAMPLE)]
    judge(external.output_of(*runtime.launcher(), program, "train", *files, str(STEPS)), runtime.machine)


if __name__ == "__main__":
    report.run(main)
