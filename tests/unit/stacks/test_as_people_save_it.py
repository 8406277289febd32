"""The same files, as editors, Windows and the clipboard leave them."""

import datetime

import pytest

from envbuild.errors import MatrixError

MATRIX = (
    "# 依赖\nenvironments:\n  a:\n    conda_file: e.yml\n    requirements: r.txt\n    env:\n      A: b c\n"
)
FILES = {
    "envbuild.yaml": MATRIX,
    "e.yml": "dependencies:\n  - python=3.10\n  - pip:\n    - six  # 兼容\n",
    "r.txt": "# 依赖\nnumpy==1.19 \\\n  --hash=sha256:" + "0" * 64 + "\n",
}
FORMS = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gbk comments": lambda text: text.encode("gbk"),
    "fence": lambda text: f"```yaml\n{text}```\n".encode(),
    "tabs": lambda text: (
        text.replace("    ", "\t\t").replace("\n  ", "\n\t").replace("\t  ", "\t\t").encode()
    ),
    "no-break spaces": lambda text: text.replace(": ", ":\xa0").replace("\n  ", "\n\xa0\xa0").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_plan_is_the_same(stack, form):
    for name, text in FILES.items():
        stack.write(name, FORMS[form](text))
    environment = stack.plan()["a"]
    assert environment.components == {"python": "3.10"} and environment.variables["A"] == "b c"
    assert (
        environment.layers[-1].settings.pip == ("six", "numpy==1.19") and environment.repositories.pip.hashes
    )


def test_a_value_in_another_encoding_is_not_guessed(stack):
    with pytest.raises(MatrixError, match="yaml:2: this is not UTF-8"):
        stack.plan("environments:\n  a: {env: {A: 'x #é'}}".encode("latin-1"))


@pytest.mark.parametrize(
    "day", ["2020/11/20", "20.11.2020", "11/20/2020", "November 20, 2020", "2020年11月20日"]
)
def test_a_date_with_one_meaning(stack, day):
    assert stack.plan(f"as_of: {day}\nenvironments: {{a: }}")["a"].as_of == datetime.date(2020, 11, 20)


def test_a_date_with_two_is_refused(stack):
    with pytest.raises(MatrixError, match="could be 2024-01-06 or 2024-06-01"):
        stack.plan("as_of: 01/06/2024\nenvironments: {a: }")
