"""Tables of releases: the shipped ones, and a component's own."""

import pytest

from envbuild.errors import MatrixError
from tests.support.plans import plan_of, problems_of
from tools import mindspore_versions

VENDOR = "https://ms-release.obs.cn-north-4.myhuaweicloud.com/"
HASH = "ab" * 32


def matrix(components, platform="linux/amd64"):
    return f"environments:\n  a:\n    platforms: {platform}\n    components: {{{components}}}\n"


def wheel_of(environment):
    """The address of the top component's wheel, or else its spec for the index."""
    settings = environment.layers[-1].settings
    return (
        settings.inputs["wheel"].url.removeprefix(VENDOR) if "wheel" in settings.inputs else settings.pip[0]
    )


@pytest.mark.parametrize(
    ("components", "wheel"),
    [
        ("mindspore: 1.0", "mindspore==1.0.*"),
        ("mindspore: 1.1", "1.1.0/MindSpore/cpu/ubuntu_x86/mindspore-1.1.0-cp37-cp37m-linux_x86_64.whl"),
        ("mindspore: 1.5", "1.5.2/MindSpore/cpu/x86_64/mindspore-1.5.2-cp37-cp37m-linux_x86_64.whl"),
        (
            "mindspore: 1, python: 3.8",
            "1.10.1/MindSpore/cpu/x86_64/mindspore-1.10.1-cp38-cp38-linux_x86_64.whl",
        ),
        ("mindspore: 2.2", "2.2.14/MindSpore/unified/x86_64/mindspore-2.2.14-cp39-cp39-linux_x86_64.whl"),
        ("mindspore: 2.2.1", "2.2.1/MindSpore/unified/x86_64/mindspore-2.2.1-cp39-cp39-linux_x86_64.whl"),
        ("mindspore: 2.3", "2.3.1/MindSpore/unified/x86_64/mindspore-2.3.1-cp310-cp310-linux_x86_64.whl"),
        ("mindspore: 2.99", "mindspore==2.99.*"),
        ("mindspore: latest", "mindspore"),
        ("mindspore-gpu: 1.10", "mindspore-gpu==1.10.*"),
        ("mindspore-gpu: 1.5, python: 3.8", "mindspore-gpu==1.5.*"),
        (
            "mindspore-gpu: 1.5, cuda: 10",
            "1.5.2/MindSpore/gpu/x86_64/cuda-10.1/mindspore_gpu-1.5.2-cp37-cp37m-linux_x86_64.whl",
        ),
        ("mindspore-gpu: 2.0", "mindspore==2.0.*"),
    ],
)
def test_the_wheel_comes_from_the_index_if_it_can_and_else_from_the_vendor(tmp_path, components, wheel):
    assert wheel_of(plan_of(tmp_path, matrix(components))["a"]) == wheel


def test_each_combination_of_one_line_gets_its_own_wheel_and_settings(tmp_path):
    text = """environments:
      a{cuda}-{python}: {components: {mindspore-gpu: 2.1.1, cuda: [10.1, 11.6], python: [3.7, 3.9]}}
      arm: {platforms: linux/arm64, components: &same {mindspore: 2.1.1}}
      amd: {platforms: linux/amd64, components: *same}"""
    plan = plan_of(tmp_path, text)
    assert "cp37" in wheel_of(plan["a116-37"]) and "cp39" in wheel_of(plan["a116-39"])
    assert (plan["a101-39"].components["cudnn"], plan["a116-39"].components["cudnn"]) == ("7.6.5", "8.4")
    assert plan["a101-39"].layers[-1].settings.prune != plan["a116-39"].layers[-1].settings.prune
    assert "linux_aarch64" in wheel_of(plan["arm"]) and "linux_x86_64" in wheel_of(plan["amd"])


@pytest.mark.parametrize(
    ("components", "platform", "cause", "way_out"),
    [
        ("mindspore: 1.11", "linux/amd64", "no recipe for mindspore 1.11", "1.9.0, 1.10.0, 1.10.1, 2.0.0"),
        ("mindspore: 1.5.1", "linux/amd64", "no recipe for mindspore 1.5.1", "1.5.0, 1.5.2"),
        ("mindspore: 1.5, python: 3.8", "linux/amd64", "Python 3.7 or 3.9, not 3.8", "1.7 to 1.10"),
        ("mindspore: 2.10, python: 3.9", "linux/amd64", "Python 3.10 to 3.12", "python: 3.11"),
        ("mindspore: 1.0.0", "linux/arm64", "exists for linux/amd64", "1.2 or 1.3 to 1.10"),
        ("mindspore-gpu: 2.4", "linux/amd64", "no recipe for mindspore-gpu 2.4", "2.2.14, 2.7.0"),
        ("mindspore-gpu: 2.8, cuda: 10.1", "linux/amd64", "CUDA 11.1 or 11.6, not 10.1", "2.0 to 2.2"),
        ("mindspore-gpu: 1.3, cuda: 10.1, python: 3.9", "linux/amd64", "Python 3.7, not 3.9", "1.5 to 1.10"),
        ("pytorch-gpu: 1.4, python: 3.11", "linux/amd64", "2.7 or 3.5 to 3.8", "pytorch-gpu 1.13 or 2.0 to"),
        ("pytorch-gpu: 1.14", "linux/amd64", "no recipe for pytorch-gpu 1.14", "1.13.1, 2.0.0"),
    ],
)
def test_what_does_not_exist_is_refused_with_what_does(tmp_path, components, platform, cause, way_out):
    (problem,) = problems_of(tmp_path, matrix(components, platform))
    assert problem.place.line == 4
    assert cause in problem.cause and way_out in problem.way_out


@pytest.mark.parametrize(
    ("packages", "components", "wheel"),
    [
        ("mindspore*", "mindspore: 1.5", "mindspore==1.5.*"),
        ("mindspore*", "mindspore: 1.5.1", "mindspore==1.5.1.*"),
        ("acme", "mindspore: 1.5", "1.5.2/MindSpore/cpu/x86_64/mindspore-1.5.2-cp37-cp37m-linux_x86_64.whl"),
        ("acme", "pytorch-gpu: 1.7.1+cu110", "torch==1.7.1+cu110"),
    ],
)
def test_the_table_gives_way_to_the_matrixs_own_index(tmp_path, packages, components, wheel):
    index = f"indexes: {{corp: {{url: 'https://corp.example/simple', packages: '{packages}'}}}}\n"
    assert wheel_of(plan_of(tmp_path, index + matrix(components))["a"]) == wheel


def test_each_address_in_the_shipped_tables_is_that_of_its_row():
    for target, rows in mindspore_versions.targets().items():
        assert sum(len(row.needs["python"]) for row in rows) == len(mindspore_versions.pythons(rows))
        for row in (row for row in rows if row.url):
            (python,), url = row.needs["python"], row.wheel().url
            assert f"-{target.version}-cp{python.replace('.', '')}-" in url
            assert url.endswith(f"-linux_{row.platform.machine}.whl")
            assert "/cuda-" not in url or f"/cuda-{target.cuda}/" in url


@pytest.mark.parametrize(
    ("component", "python", "limits"),
    [
        ("pytorch-gpu: 1.0", "3.7", ["numpy<2"]),
        ("pytorch-gpu: 1.4", "3.8", ["numpy<2"]),
        ("pytorch-gpu: 1.12", "3.10", ["numpy<2"]),
        ("pytorch-gpu: 2.1.2", "3.11", ["numpy<2"]),
        ("pytorch-gpu: 2.3", "3.11", []),
        ("pytorch-gpu: 2", "3.11", []),
        ("pytorch-gpu: latest", "3.11", []),
        ("pytorch: 1.7", "3.8", []),
        ("pytorch: 1.13", "3.11", []),
        ("mindspore: 1.5", "3.7.5", ["protobuf<3.21", "numpy<1.24", "pillow<10"]),
        ("mindspore: 2.0.0", "3.9", ["numpy<1.24", "pillow<10"]),
    ],
)
def test_a_framework_alone_gets_a_python_that_it_exists_for_and_its_limits(
    tmp_path, component, python, limits
):
    planned = plan_of(tmp_path, matrix(component))["a"]
    assert (planned.components["python"], [*planned.layers[-1].settings.pip_limits]) == (python, limits)


def own_component(stack, table):
    stack.write(
        "components/acme.yaml",
        "title: Acme\nsummary: For a test.\npackage: pip acme\nreleases: {table: acme.csv}\n",
    )
    if table is not None:
        stack.write("components/acme.csv", table)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (None, "acme.yaml:4: there is no file"),
        ("version,platform\n", "acme.csv:1: the table has no releases"),
        ("version\n1\n", "acme.csv:1: the first line does not name the columns"),
        ("version,platform\n1,\n", "acme.csv:2: this row has no platform"),
        ("version,platform,version\n1,linux/amd64,2\n", "acme.csv:2: a column has no name, or the name"),
        ("version,platform\n1,linux/amd64\n2,linux/amd64,3\n", "acme.csv:3: this row does not have one cell"),
        ("version,platform\n1,linux/riscv64\n", "acme.csv:2: 'linux/riscv64' is not a platform"),
        ("version,platform,url\n1,linux/amd64,https://a.example/a.whl\n", "acme.csv:2: an address must"),
        (
            "version,platform,url,sha256\n1,linux/amd64,https://a.example/a.whl,12\n",
            "acme.csv:2: '12' is not",
        ),
        (f"version,platform,url,sha256\n1,linux/amd64,a.whl,{HASH}\n", "acme.csv:2: this is not an http"),
        ("version,platform,pyton\n1,linux/amd64,3.8\n", "acme.csv:1: acme requires the unknown component"),
    ],
)
def test_a_faulty_table_is_refused_at_its_line(stack, table, words):
    own_component(stack, table)
    with pytest.raises(MatrixError) as refused:
        stack.plan("environments: {a: {components: {acme: 1}}}")
    assert words in str(refused.value)


@pytest.mark.parametrize(
    "table",
    [
        "Version , Platform , Python \r\n  \r\n1.10 , linux/amd64 , 3.8 \r\n",
        "version;platform;python;\n;;;\n1.10;linux/amd64;3.8;\n",
        "version\tplatform\tpython\n1.10\tlinux/amd64\t3.8\n",
        "\nversion;platform;python\n1.10;linux/amd64;3.8\n",
        "```csv\nversion,platform,python\n1.10,linux/amd64,3.8\n```\n",
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(stack, table):
    own_component(stack, table)
    assert stack.plan(matrix("acme: 1.10"))["a"].components == {"python": "3.8", "acme": "1.10"}


def test_a_combination_is_refused_though_each_of_its_parts_exists(stack):
    own_component(stack, "version,platform,python,cuda\n1,linux/amd64,3.7 3.8,10.1\n1,linux/amd64,3.9,11.1\n")
    with pytest.raises(MatrixError) as refused:
        stack.plan(matrix("acme: 1, python: 3.9, cuda: 10.1"))
    assert "no acme 1 for Python 3.9 and CUDA 10.1" in str(refused.value)
    assert "python 3.7 to 3.8 with cuda 10.1; python 3.9 with cuda 11.1" in str(refused.value)


@pytest.mark.parametrize("component", ["pytorch-gpu: 2.5", "mindspore: 2.7"])
@pytest.mark.parametrize("python", ["python>=3.9,<3.12", "python"])
def test_a_python_that_conda_decides_is_left_to_the_resolvers(stack, component, python):
    stack.write("environment.yml", f"dependencies: ['{python}']")
    planned = stack.plan(matrix(component) + "    conda_file: environment.yml\n")["a"]
    assert planned.components["python"] == "latest"


def test_a_wheel_by_address_needs_a_known_python(tmp_path):
    (problem,) = problems_of(tmp_path, matrix("mindspore: 2.2, python: latest"))
    assert "needs Python 3.7 to 3.9, not latest" in str(problem)
