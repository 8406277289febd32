"""Every encoding that envbuild 0.1.0 opened still opens."""

import codecs

import pytest

from envbuild.errors import MatrixError
from envbuild.parsing.text import read_text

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
