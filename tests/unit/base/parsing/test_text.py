"""The same files, as editors, Windows and the clipboard leave them."""

import codecs
import json

import pytest

from envbuild.base.parsing.text import read_text
from envbuild.errors import MatrixError
from tests.support.plans import plan_of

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


PLAIN = "# 注释\nenvironments:\n  a:\n    components:\n      python: 3.10\n    pip:\n    apt: git\n"


@pytest.mark.parametrize(
    "saved",
    [PLAIN.encode(), PLAIN.encode("utf-8-sig"), PLAIN.replace("\n", "\r\n").encode("utf-16")],
    ids=["plain", "byte-order mark", "PowerShell"],
)
def test_files_as_editors_save_them(tmp_path, saved):
    environment = plan_of(tmp_path, saved)["a"]
    assert environment.components == {"python": "3.10"}
    assert environment.layers[-1].settings.apt == ("git",)


def test_a_folder_with_spaces_and_chinese(cli):
    cli.write(PLAIN, "我的 project/envbuild.yaml")
    (listed,) = json.loads(cli("list", "--json", "-m", "我的 project/envbuild.yaml").stdout)
    assert listed["image"] == "project:a"


# Every encoding that envbuild 0.1.0 opened still opens.
TEXT = "name: 模型  # café\nnext: 1\n"


def read(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    return read_text(tmp_path / "file")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
    ],
)
def test_unicode_encodings(tmp_path, mark, encoding, line_end):
    assert read(tmp_path, mark + TEXT.replace("\n", line_end).encode(encoding)) == TEXT


def test_a_comment_in_another_encoding_leaves_the_values_alone(tmp_path):
    assert read(tmp_path, "name: 模型  # caf".encode() + b"\xe9\nnext: 1\n") == TEXT.replace("é", "\ufffd")


def test_a_value_in_another_encoding_is_refused_with_its_line(tmp_path):
    with pytest.raises(MatrixError, match="file:2: this is not UTF-8"):
        read(tmp_path, "# 注释\nname: 模型\n".encode("gbk"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_replacement_character_that_the_file_really_holds_is_text(tmp_path, encoding):
    assert read(tmp_path, "run: grep \ufffd log\n".encode(encoding)) == "run: grep \ufffd log\n"


def test_it_is_text_also_beside_a_comment_in_another_encoding(tmp_path):
    assert read(tmp_path, "a: \ufffd\n".encode() + b"# \xe9\n") == "a: \ufffd\n# \ufffd\n"
