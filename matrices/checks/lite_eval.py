"""Run the converted model on each Linux runtime, and compare its predictions with MindSpore's."""

import external
import lite_files
import lite_runtime
import report

REQUIRED_IMAGES = 320
REQUIRED_AGREEMENT = 0.99


def main() -> None:
    options = lite_files.parser(__doc__).parse_args()
    expected = (options.models / lite_files.PREDICTIONS).read_text().split()
    if len(expected) < REQUIRED_IMAGES:
        raise report.Failed(f"the test set has {len(expected)} images; the check needs {REQUIRED_IMAGES}")
    files = [options.models / name for name in (lite_files.MODEL, *lite_files.TEST_SAMPLE)]

    agreement = {}
    for target, runtime in lite_runtime.installed().items():
        # An Android program needs Android's linker, which only a phone has.
        if target == lite_runtime.ANDROID:
            continue
        program = options.programs / target / lite_runtime.PROGRAM
        lines = external.output_of(*runtime.launcher(), program, "evaluate", *files).splitlines()
        predicted = [line.split()[1] for line in lines if line.startswith("prediction ")]
        if len(predicted) != len(expected):
            raise report.Failed(f"{target} gave {len(predicted)} predictions for {len(expected)} images")
        agreement[target] = sum(ours == theirs for ours, theirs in zip(predicted, expected)) / len(expected)

    report.metrics(images=len(expected), agreement=min(agreement.values()), **agreement)
    shares = " and ".join(f"{share:.1%} on {target}" for target, share in agreement.items())
    outcome = f"of {len(expected)} predictions, {shares} equal MindSpore's"
    if min(agreement.values()) < REQUIRED_AGREEMENT:
        raise report.Failed(f"{outcome}; at least {REQUIRED_AGREEMENT:.0%} must")
    print(outcome)


if __name__ == "__main__":
    report.run(main)
