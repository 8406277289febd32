"""`data`, `entrypoint`, `workdir` and `host`, as a matrix writes them."""

import json
import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.engine.resources import Volume
from envbuild.matrix.command import plain_words
from tests.support.plans import plan_of, problems_of
from tests.support.properties import given_accepted, joined, may_refuse


def entry(tmp_path, text):
    return plan_of(tmp_path, f"environments:\n  a: {{{text}}}")["a"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "entrypoint: python -u, command: train.py --name 'a b' lr=0.1",
            ["python", "-u", "train.py", "--name", "a b", "lr=0.1"],
        ),
        ("entrypoint: [tini, --], command: [bash, -c, 'a && b']", ["tini", "--", "bash", "-c", "a && b"]),
        (
            "entrypoint: env, command: [/bin/bash, -eo, pipefail, -c, a b]",
            ["env", "/bin/bash", "-eo", "pipefail", "-c", "a b"],
        ),
        ("entrypoint: python", ["python"]),
        ("command: a && b", ["/bin/bash", "-eo", "pipefail", "-c", "a && b"]),
    ],
)
def test_a_command_follows_the_entrypoint(tmp_path, text, words):
    planned = entry(tmp_path, text)
    assert [*planned.startup.entrypoint, *planned.startup.command] == words


@given_accepted(joined([*"ab \t'\"\\$*#~;=-", "\\\n"], 10), ['a \'b $c\' "d;\\" e" f#g', "a \\\n  b"])
def test_words_are_split_as_bash_splits_them(text):
    with may_refuse():
        words = plain_words(text, "it")
    printed = subprocess.run(["bash", "-c", f"printf '%s\\0' start {text}"], capture_output=True, check=True)
    assert printed.stdout.decode().split("\0")[1:-1] == words


@given(st.lists(st.text("ab $'\"*;é", min_size=1), min_size=1, max_size=3))
def test_quoted_words_come_back(words):
    assert plain_words(shlex.join(words), "it") == words


def test_host_and_data_are_merged_over_what_is_inherited(tmp_path):
    (tmp_path / "team").mkdir()
    parent = {
        "entrypoint": "python",
        "host": {
            "shm_size": "8 GB",
            "ports": [8888, "1:80", "2:81"],
            "volumes": ["./sets:/sets:ro", "./out:/out"],
            "gpus": 2,
        },
        "data": {"x": {"huggingface": "hf://lab/x"}, "y": {"huggingface": "lab/y", "layer": True}},
    }
    (tmp_path / "team/base.yaml").write_text(json.dumps({"environments": {"a": parent}}))
    host = "{ports: [3:80, 2:82], volumes: ./mine:/out, gpus: none}"
    own = "{entrypoint: [], host: " + host + ", data: {y: {huggingface: lab/z}}}"
    planned = plan_of(tmp_path, f"extends: team/base.yaml\nenvironments: {{a: {own}}}")["a"]
    volumes = (Volume(str(tmp_path / "team/sets"), "/sets", True), Volume(str(tmp_path / "mine"), "/out"))
    assert vars(planned.host) == {
        "volumes": volumes,
        "ports": ("8888:8888", "3:80", "2:82"),
        "gpus": 0,
        "shm_size": "8g",
    }
    assert {name: (one.huggingface, one.layer) for name, one in planned.data.items()} == {
        "x": ("lab/x", False),
        "y": ("lab/z", False),
    }
    assert not planned.startup.entrypoint
    assert not any(host.gpu for host in planned.host_needs)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("entrypoint: python, command: train.py --epochs $N", "cannot use '$'"),
        ("entrypoint: source env.sh && exec", "cannot use '&'"),
        ("entrypoint: python 'a", "unfinished quote"),
        ("workdir: src", "Write /work/src for your own folder"),
        ("workdir: $HOME", "not a plain path"),
        ("host: {ports: web}", "'web' is not a port"),
        ("host: {ports: '80:70000'}", "not a port"),
        ("host: {volumes: ./data}", "not a volume"),
        ("host: {volumes: '$SCRATCH:/data'}", "not a plain path"),
        ("host: {gpus: some}", "names no GPUs"),
        ("host: {shm_size: 8}", "not a size"),
        ("host: {port: 80}", "Did you mean 'ports'"),
        ("data: {../x: {huggingface: a/b}}", "not a folder's name"),
        ("data: {x: }", "exactly one origin"),
        ("data: {x: lab/net}", "{huggingface: "),
        ("data: {x: {huggingface: a/b, url: 'https://example.com/a'}}", "exactly one origin"),
        ("data: {x: {huggingface: a/b/c}}", "OWNER/NAME"),
        ("data: {x: {huggingface: a/b@v1}}", "'revision'"),
        ("data: {x: {huggingface: 'https://huggingface.co/a/b/tree/v1'}}", "'revision'"),
        ("data: {x: {huggingface: 'https://ada:s3cret@hub.example/a/b'}}", "HF_ENDPOINT"),
        ("data: {x: {url: 'https://ada:s3cret@example.com/a'}}", "free of credentials"),
        ("data: {x: {url: 'https://example.com/${F}'}}", "outside its query"),
        ("data: {x: {url: 'https://example.com/..'}}", "a file's name"),
        ("data: {x: {url: 'https://example.com/a%2Fb%5C'}}", "a file's name"),
        ("data: {x: {url: 'https://example.com/a', include: b}}", "does not apply to a url"),
    ],
)
def test_mistakes_are_reported_at_their_line(tmp_path, text, words):
    (problem,) = problems_of(tmp_path, f"environments:\n  a: {{{text}}}")
    assert problem.place.line == 2
    assert words in str(problem)
    assert "s3cret" not in str(problem)
