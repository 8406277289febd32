import json

import pytest

from envbuild.project.code.codebase import read_codebase
from envbuild.project.code.model import Need
from tests.support.indexes import commit


@pytest.fixture
def read(tmp_path):
    def write_and_read(files, *folders):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_codebase(tmp_path, folders or ["."])

    return write_and_read


def tops(code, need=Need.REQUIRED):
    return {use.top for use in code.third_party if use.need is need}


def notebook(*cells, language="python"):
    cells = [{"cell_type": "code", "source": text.splitlines(True)} for text in cells]
    return json.dumps({"cells": cells, "metadata": {"kernelspec": {"language": language}}})


def test_own_modules_and_the_standard_library_are_not_third_parties(read):
    code = read({
        "train.py": "import os, cPickle, numpy, helper, pkg.sub, fast, msg_pb2, vendored",
        "other.py": "from far import thing",
        "helper.py": "",
        "pkg/sub.py": "",
        "lib/deep/far.py": "def thing(): pass",
        "ext/fast.pyx": "",
        "msg.proto": "",
        ".gitmodules": "[submodule 'x']\n\tpath = others/vendored\n",
    })  # fmt: skip
    assert tops(code) == {"numpy"}


def test_a_file_that_only_shares_a_packages_name_does_not_hide_it(read):
    code = read({
        "run.py": "from datasets import load_dataset\nimport torch\ntorch.nn",
        "pkg/__init__.py": "",
        "pkg/datasets.py": "class Mine: pass",
        "pkg/wandb.py": "import wandb\nwandb.init()",
        "metrics/rouge.py": "import rouge\nrouge.Rouge()\nclass Rouge: pass",
        "torch/notes.txt": "",
    })  # fmt: skip
    assert tops(code) == {"datasets", "torch", "wandb", "rouge"}


def test_tests_are_passed_over_and_examples_are_conditional(read):
    files = {
        "test.py": "import a",
        "test_model.py": "import pytest",
        "tests/x.py": "import b",
        "docs/conf.py": "import sphinx",
        "setup.py": "import Cython",
        "examples/show.py": "import c",
    }
    code = read(files)
    assert (tops(code), tops(code, Need.CONDITIONAL)) == ({"a"}, {"c"})
    assert sum(map(len, code.passed_over.values())) == 5
    assert tops(read({}, ".", "examples", "tests/x.py")) == {"a", "b", "c"}


def test_examples_are_the_code_if_there_is_no_other_or_if_it_imports_them(read):
    assert tops(read({"examples/show.py": "import c"})) == {"c"}
    assert tops(read({"run.py": "import examples.show"})) == {"c"}


def test_notebooks_are_read_without_their_magics(read):
    old = {"worksheets": [{"cells": [{"cell_type": "code", "input": ["import old"]}]}]}
    code = read({
        "a.ipynb": notebook("%matplotlib inline\nfiles = !ls", "%%bash\nimport no", "%%time\nimport timed",
                            "if 1:\n  !echo\nimport after\nfrom google.colab import drive"),
        "b.ipynb": json.dumps(old),
        "r.ipynb": notebook("import r", language="R"),
        "lfs.ipynb": "version 1",
    })  # fmt: skip
    assert tops(code) == {"timed", "after", "old"}
    assert next(use.where for use in code.uses if use.top == "after") == "a.ipynb, cell 4"
    assert code.passed_over == {"it is not a valid notebook": ["lfs.ipynb"]}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_file_is_read_however_it_was_saved(read, encoding, end):
    code = read({"a.py": f"import a1{end}# 注释{end}import b1{end}".encode(encoding)})
    assert [(use.name, use.where) for use in code.uses] == [("a1", "a.py:1"), ("b1", "a.py:3")]


def test_the_majority_decides_between_python_2_and_3(read):
    code = read({"old.py": "import left\nprint 'x'"})
    assert code.accepts((2, 7)) and not code.accepts((3, 6))
    code = read({"a.py": "f'{1}'", "b.py": "f'{2}'"})
    assert code.accepts((3, 6)) and not code.accepts((3, 5))
    assert tops(code, Need.CONDITIONAL) == {"left"} and ["old.py"] in code.passed_over.values()


def test_a_tracked_file_counts_though_it_is_ignored(read, tmp_path):
    commit(tmp_path, {"src/a.py": "import kept"})
    assert tops(read({".gitignore": "src/\n", "src/b.py": "import made"})) == {"kept"}


def test_a_test_folder_that_the_code_imports_is_part_of_it(read):
    assert tops(read({"run.py": "from test.score import f", "test/score.py": "import a\ndef f(): pass"})) == {
        "a"
    }


def test_beside_many_scripts_a_notebook_is_conditional(read):
    assert tops(read({"a.py": "import os", "plot.ipynb": notebook("import b")})) == {"b"}
    code = read({f"more{number}.py": "import os" for number in range(4)})
    assert (tops(code), tops(code, Need.CONDITIONAL)) == (set(), {"b"})


def test_an_argument_named_async_needs_an_older_python(read):
    code = read({"a.py": "import torch\nx.cuda(0, async=True)"})
    assert code.accepts((3, 6)) and code.obstacle((3, 7)) == "a.py:2 has an argument named async"


def test_in_a_large_body_of_code_a_function_that_nothing_mentions_is_conditional(read):
    def required(code):
        return {use.name for use in code.uses if use.need is Need.REQUIRED and "name" not in use.name}

    functions = "".join(f"def {name}():\n  lib.in_{name}\n" for name in ("dead", "called", "forward"))
    code = read({"a.py": f"import lib\n{functions}", "b.py": "import a\na.called()"})
    assert required(code) == {"lib", "lib.in_dead", "lib.in_called", "lib.in_forward"}
    code = read({"c.py": "import lib\n" + "".join(f"lib.name{number}\n" for number in range(20))})
    assert required(code) == {"lib", "lib.in_called", "lib.in_forward"}
