"""The limits that docs/matrix.md states."""

import pytest

from envbuild.errors import InputError

AXES = "environments:\n  'e{python}-{gmp}':\n    components: {python: [%s], gmp: [%s]}"


def numbers(count):
    return ", ".join(map(str, range(1, count + 1)))


def chain(width, length):
    lines = [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * width)}]" for n in range(1, length)]
    return "\n".join(["x-0: &a0 [x]", *lines])


def test_ten_thousand_environments_are_planned(stack):
    assert len(stack.plan(AXES % (numbers(100), numbers(100)))) == 10_000


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (AXES % (numbers(1000), numbers(1000)), "20,000 environments"),
        ("#" * (4 * 2**20 + 1), "4 MiB"),
        ("a: " + "[" * 100_000, "32 levels"),
        (chain(1, 2000), "32 levels"),
        (chain(9, 12), "250,000 values"),
    ],
    ids=["environments", "size", "nesting", "nesting by aliases", "aliases"],
)
def test_a_matrix_past_a_limit_is_refused(stack, text, words):
    with pytest.raises(InputError, match=f"over the limit of {words}"):
        stack.plan(text)


def test_requirements_past_a_limit_are_refused(stack):
    for depth in range(40):
        stack.write(f"{depth}.txt", f"-r {depth + 1}.txt\n-r {depth + 1}.txt")
    stack.write("long.txt", "six\n" * 10_001)
    stack.write("wide.txt", "six" + " " * 100_000 + "x")
    stack.write("spec.txt", "six" * 2000)
    for name, words in (
        ("spec.txt", "4,096 characters"),
        ("0.txt", "32 levels"),
        ("long.txt", "10,000 lines"),
        ("wide.txt", "65,536 characters"),
    ):
        with pytest.raises(InputError, match=f"over the limit of {words}"):
            stack.plan(f"environments: {{a: {{requirements: {name}}}}}")
