"""requirements.txt as people write it, up to the plan."""

import pytest

from envbuild.errors import InputError, MatrixError
from envbuild.sources.pypi.request import PypiRequest
from envbuild.sources.pypi.spec import parse_pip

MATRIX = "environments: {a: {requirements: requirements.txt}}"
SUM = "a" * 64


def pip_of(environment):
    return [str(parse_pip(spec)) for layer in environment.layers for spec in layer.settings.pip]


def problems_of(stack, text, matrix=MATRIX):
    stack.write("requirements.txt", text)
    with pytest.raises(MatrixError) as refused:
        stack.plan(matrix)
    return refused.value.problems


def test_everything_that_pip_reads(stack):
    stack.write("more/base.txt", "Pillow >= 7 # images\n-c ../constraints.txt\n")
    stack.write("constraints.txt", "protobuf<4\n")
    stack.write(
        "requirements.txt",
        f"""
        # 依赖
        -r more/base.txt
        --extra-index-url=https://ada:secret@example.com/simple --trusted-host example.com
        --pre
        --only-binary scipy
        requests[socks, security]==2.25.1 \\
            --hash=sha256:{SUM}
            # via nothing
        dataclasses; python_version < "3.7"
        torch==1.7.1+cu110 -f https://example.com/torch_stable.html
        """,
    )
    environment = stack.plan(MATRIX)["a"]
    assert pip_of(environment) == [
        "pillow>=7",
        "requests[security,socks]==2.25.1",
        'dataclasses ; python_version < "3.7"',
        "torch==1.7.1+cu110",
    ]
    options = environment.repositories.pip
    assert (options.constraints, options.hashes) == (("protobuf<4",), (("requests", SUM),))
    assert len(options.extra_indexes) == 2 and options.flat == options.extra_indexes[1:]
    assert options.prereleases and options.only_binary == ("scipy",)
    in_the_lock = str(PypiRequest(python="3.7", glibc="2.36", options=options).encode())
    assert options.extra_indexes[0] in in_the_lock
    assert "secret" not in repr(environment) and "example.com" not in in_the_lock


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("git+https://h.io/a/b.git", "git+https://h.io/a/b.git"),
        ("-e git+https://h.io/b.git@v1#egg=My_Pkg", "-e my-pkg @ git+https://h.io/b.git@v1"),
        ("git+https://h.io/b#subdirectory=Py&egg=p[x]", "p[x] @ git+https://h.io/b#subdirectory=Py"),
        ("p@git+https://h.io/b.git@feature/x", "p @ git+https://h.io/b.git@feature/x"),
        ("git+git://github.com/a/b@0.1", "git+https://github.com/a/b@0.1"),
        ("--editable=git+git@h.io:a/b.git@main#egg=b", "-e b @ git+ssh://git@h.io/a/b.git@main"),
        ("git+https://${TOKEN}@h.io/b.git", "git+https://h.io/b.git"),
        ("https://u:p@h.io/p-1%2Bcpu-py3-none-any.whl?t=x", "p @ https://h.io/p-1%2Bcpu-py3-none-any.whl"),
        ("p @ https://h.io/v1.zip ; os_name == 'nt'", 'p @ https://h.io/v1.zip ; os_name == "nt"'),
        ("\ufeffnumpy\xa0==\u30001.19\t# pasted", "numpy==1.19"),
    ],
)
def test_a_line_means_what_it_does_to_pip(stack, written, meant):
    stack.write("requirements.txt", written)
    assert pip_of(stack.plan(MATRIX)["a"]) == [meant]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("numpy=1.19", "numpy==1.19"),
        ("numpy=1.19=py38_0", "conda_file"),
        ("hg+https://h.io/x#egg=thing", "thing cannot be locked"),
        ("certifi @ file:///tmp/build/80754af9/certifi_16/work", "list certifi under"),
        ("-r https://h.io/r.txt", "Save it beside"),
        ("-r requirement.txt", "Did you mean 'requirements.txt'?"),
        ("-r requirements.txt", "includes itself"),
        ("--extra-index https://u:secret@h.io", "--extra-index-url"),
        ("apex --global-option=--cuda_ext", "apex has --global-option"),
        ("six --hash=md5:00", "not a SHA-256"),
        ("https://u:secret@h.io/a/b", "put git+ before it"),
        ("git+https://h.io/b.git@--upload-pack=x", "not a git address"),
        ("-e .", "no setup.py"),
        ("torch==${VERSION}", "Only an address"),
    ],
)
def test_what_cannot_be_locked_is_refused_at_its_line(stack, line, words):
    (problem,) = problems_of(stack, f"six\n\n{line}\n")
    assert str(problem.place).endswith("requirements.txt:3")
    assert words in str(problem) and "secret" not in str(problem)


def test_the_matrix_skips_and_replaces_lines(stack):
    stack.write(
        "requirements.txt", "pkg_resources==0.0.0\nsix==1\nold @ file:///gone\nhg+ssh://h#egg=x\npywin32"
    )
    matrix = "environments: {a: {requirements: requirements.txt, pip: [six==2, old], skip: [%s]}}"
    assert pip_of(stack.plan(matrix % "pkg-resources, x, 'pywin*'")["a"]) == ["six==2", "old"]
    (problem,) = problems_of(stack, "pywin32", matrix % "pywin")
    assert "Did you mean 'pywin32'?" in problem.way_out
    said = str(problems_of(stack, "https://ada:secret@h.io/x", matrix % "zzz"))
    assert "h.io/x" in said and "secret" not in said


def test_a_local_project_brings_its_own_needs(stack):
    stack.write("requirements.txt", "-e .[train]")
    stack.write(
        "setup.py",
        """
        import torch
        from setuptools import setup
        NEEDS = ["tqdm"]
        NEEDS += ["numpy<2"]
        setup(name="My_Paper", install_requires=NEEDS, extras_require={"train": ["wandb"], "doc": ["pdoc"]})
        """,
    )
    environment = stack.plan(MATRIX)["a"]
    assert pip_of(environment) == ["tqdm", "numpy<2", "wandb"]
    (project,) = environment.layers[-1].projects
    assert (project.name, project.editable) == ("my-paper", True)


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
