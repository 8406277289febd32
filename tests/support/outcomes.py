"""Outcomes for the reports, with any text in the places that a check fills."""

from hypothesis import strategies as st

from envbuild.base.diagnostics import Diagnostic
from envbuild.check.result import CheckResult, Outcome, Verdict
from envbuild.errors import BuildError

markup = st.lists(
    st.text(max_size=4) | st.sampled_from(["<script>", '">', "</pre>", "|", "\n", "[a](b)", "&lt;"])
)
texts = markup.map("".join)


def outcomes(text):
    checks = (
        CheckResult("lenet", Verdict("passed", None, {text: [2.0, None, 1], "steps": text}), 1.0, None),
        CheckResult("card", Verdict("skipped", text), 0.0, None),
    )
    return [
        Outcome(
            "cpu", "demo:cpu", "sha256:" + "a" * 64, 5, checks, warnings=(Diagnostic("odd", f"mind {text}"),)
        ),
        Outcome("broken", "demo:broken", error=BuildError(f"failed {text}")),
    ]
