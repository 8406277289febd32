import textwrap

from hypothesis import given

from envbuild.features.revive.guess.instructions.dockerfile import read_dockerfile
from tests.support.properties import joined

INSTRUCTIONS = ("FROM", "RUN", "ENV", "ARG", "CMD", "COPY", "USER", "EXPOSE", "LABEL", "HEALTHCHECK")


def said(text):
    return [f"{one.kind.name} {one.value}" for one in read_dockerfile(textwrap.dedent(text), "Dockerfile")]


def test_an_empty_entrypoint_adds_nothing_to_the_command():
    found = said('FROM debian\nENTRYPOINT []\nCMD ["python", "a b.py"]')
    assert found == ["COMMAND python 'a b.py'"]


def test_the_base_the_packages_the_variables_and_the_command_are_read():
    assert said("""
        ARG CUDA=10.1
        FROM nvidia/cuda:${CUDA}-cudnn7-runtime-ubuntu18.04
        ARG TORCH=1.4.0
        ENV SEED=1 PYTHONPATH=/app/src PATH=/opt/x:$PATH
        RUN apt-get update && apt-get install -y --no-install-recommends \\
              # a remark
              libsm6 && rm -rf /var/lib/apt/lists/*
        RUN --mount=type=cache,target=/c python3 -m pip install --no-cache-dir torch==$TORCH $OTHERS
        WORKDIR /app
        COPY . .
        RUN make -C ops
        EXPOSE 80
        ENTRYPOINT ["python", "/app/train.py"]
        CMD ["--name", "a b"]
        """) == [
        *("COMPONENT cuda=10.1", "COMPONENT cudnn=7", "VARIABLE SEED=1", "VARIABLE PYTHONPATH=./src"),
        *("UNREAD the variable PATH", "APT libsm6", "PIP torch==1.4.0", "UNREAD the package $OTHERS"),
        *("UNREAD make", "SETTING 80", "COMMAND python ./train.py --name 'a b'"),
    ]


def test_only_the_last_stage_and_its_parents_count():
    assert said("""
        FROM python:3.7-slim AS base
        RUN pip\xa0install a
        FROM node:12 AS web
        RUN pip install b
        FROM base
        RUN ["/bin/bash", "-c", "pip install c"]
        CMD /bin/bash
        """) == ["PYTHON ==3.7.*", "PIP a", "PIP c"]


def test_secrets_are_not_carried_over():
    statements = said("""
        FROM example.org/own:1
        ENV HF_TOKEN=hunter2 SOURCE=https://ada:hunter2@example.org/x
        ARG GH_TOKEN=hunter2
        ENV WANDB_APIKEY=hunter2 MYSQL_PWD=hunter2 GITHUB_PAT=hunter2 ID=hunter2hunter2hunter2hunter2
        ENV GH=$GH_TOKEN
        LABEL gh=$GH_TOKEN
        LABEL db.password=hunter2
        HEALTHCHECK CMD probe $GH_TOKEN
        CMD python serve.py --api-key hunter2
        RUN pip install git+https://ada:hunter2@example.org/a.git && curl -u ada:hunter2 example.org
        """)
    assert "hunter2" not in " ".join(statements)
    assert {"UNREAD the base image example.org/own:1", "PIP git+https://example.org/a.git"} < {*statements}


@given(joined([*(f"\n{one} " for one in INSTRUCTIONS), "CMD ", *"a=$\\{}[]\"' .:", "pip install "], 14))
def test_any_text_is_read_or_listed_as_unread(text):
    assert all(one.where.startswith("Dockerfile") for one in read_dockerfile(f"FROM x{text}", "Dockerfile"))
