import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from requests import Request

from envbuild.workspace import open_workspace
from envbuild.workspace.trust.access import Access, server_of

PROJECT = '[project]\nname = "other"\nversion = "1"\n'
WHEEL = "x-1-py3-none-any.whl"
COMPONENT = "title: Mine\nsummary: Mine.\n"
OUTSIDE = {
    "key": "six",
    "pyproject.toml": PROJECT,
    "base.yaml": "environments: {b: {}}",
    "mine.yaml": COMPONENT,
    "env.yml": "dependencies: [zlib]",
    WHEEL: "",
}


@pytest.fixture
def asked(stack, tmp_path, monkeypatch):
    """What an entry asks for, with ~ for a folder outside the project. `out` is a link to that folder."""
    monkeypatch.delenv("NETRC", raising=False)
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    home.mkdir()
    for name, text in OUTSIDE.items():
        (home / name).write_text(text)
    (stack.folder / "out").symlink_to(home)

    def ask(entry, top="", files=()):
        for name, text in dict(files).items():
            path = stack.write(name, text.replace("~", str(home)))
            if text.startswith("-> "):
                path.unlink()
                path.symlink_to(home / text[3:])
        stack.write("envbuild.yaml", f"{top}\nenvironments:\n  a: {{{entry}}}\n".replace("HOME", str(home)))
        with open_workspace(stack.matrix) as workspace:
            assert workspace.plan
            return [one.text.replace(str(home), "~") for one in workspace.accesses()]

    return ask


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("host: {volumes: '../home:/h'}", ["mount ~, writable"]),
        ("host: {volumes: './out/new:/h:ro'}", ["mount ~/new, read-only"]),
        ("host: {volumes: '~/.ssh:/h'}", ["mount ~/.ssh, writable"]),
        ("host: {volumes: 'cache:/h'}", ["mount the engine's volume cache, writable"]),
        ("host: {ports: 80}", ["open the port 80:80 to other machines"]),
        ("host: {ports: '0.0.0.0:80:80'}", ["open the port 0.0.0.0:80:80 to other machines"]),
        ("host: {cap_add: SYS_PTRACE}", ["have the capability SYS_PTRACE"]),
        (
            "host: {devices: {path: /dev/kvm, cap_add: SYS_ADMIN}}",
            ["use the device /dev/kvm", "have the capability SYS_ADMIN"],
        ),
        (
            "host: {adb: true}",
            ["use Android devices, and this machine's network if an adb server is running"],
        ),
        ("files: [../home]", ["read ~"]),
        ("files: [HOME/key]", ["read ~/key"]),
        ("files: ['out/k*']", ["read ~/k*"]),
        ("files: ['o*/key']", ["read ~/key"]),
        ("files: ['*']", ["read ~"]),
        ("pip: [../home]", ["read ~"]),
        ("pip: [-e ./out]", ["read ~", "mount ~, writable"]),
        (f"pip: [../home/{WHEEL}]", [f"read ~/{WHEEL}"]),
        ("pip: ['x @ git+file://HOME/repo']", ["read ~/repo"]),
        ("pip: [a], pip_overrides: ['x @ git+file://HOME/repo']", ["read ~/repo"]),
        (f"pip: [a], pip_overrides: [../home/{WHEEL}]", [f"read ~/{WHEEL}"]),
        (
            "pip: [a], pip_overrides: ['x @ https://x.example/${A}/x.zip']",
            ["send the variable A to https://x.example/${A}/x.zip"],
        ),
        ("pip: ['git+ssh://git@git.example/x.git']", ["log in to git.example with your ssh key"]),
        (
            "pip: ['x @ https://x.example/${A}/x.zip']",
            ["send the variable A to https://x.example/${A}/x.zip"],
        ),
        ("pip: ['git+https://${A}@x.example/x.git']", ["send the variable A to https://x.example/x.git"]),
        ("conda: ['https://x.example/t/${A}/c::x']", ["send the variable A to https://x.example/c"]),
        ("requirements: out/key", ["read ~/key"]),
        ("conda_file: ../home/env.yml", ["read ~/env.yml"]),
        ("imports: {code: ../home}", ["read ~"]),
        ("checks: [{name: c, run: x, files: out/key}]", ["read ~/key"]),
        (
            "checks: [{name: c, run: x, inputs: {i: {url: 'https://x.example/i?${A}'}}}]",
            ["send the variable A to https://x.example/i"],
        ),
    ],
)
def test_what_an_entry_asks_for(asked, entry, expected):
    assert asked(entry) == expected


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ("extends: ../home/base.yaml", "read ~/base.yaml"),
        (
            "indexes: {i: 'https://u:${A}@x.example/simple'}",
            "send the variable A to https://x.example/simple",
        ),
        ("indexes: {i: '${A}'}", "send the variable A to ${A}"),
        ("indexes: {i: {url: ../home, flat: true}}", "read ~"),
        ("channels: {c: 'file://HOME'}", "read ~"),
        ("apt_repositories: {r: {url: 'https://x.example', key: out/key}}", "read ~/key"),
    ],
)
def test_what_a_matrix_asks_for(asked, top, expected):
    assert asked("", top) == [expected]


@pytest.mark.parametrize(
    ("entry", "files", "expected"),
    [
        ("requirements: r.txt", {"r.txt": "-r s.txt", "s.txt": "-c ../home/key"}, "read ~/key"),
        ("requirements: r.txt", {"r.txt": "-> key"}, "read ~/key"),
        (
            "requirements: r.txt",
            {"r.txt": "-i https://${A}@x.example"},
            "send the variable A to https://x.example",
        ),
        ("requirements: r.txt", {"r.txt": "-f w", f"w/{WHEEL}": f"-> {WHEEL}"}, f"read ~/{WHEEL}"),
        (
            "requirements: r.txt",
            {"r.txt": "-f w.html", "w.html": f'<a href="file://~/{WHEEL}">'},
            f"read ~/{WHEEL}",
        ),
        ("pip: [-e .]", {"pyproject.toml": "-> pyproject.toml"}, "read ~/pyproject.toml"),
        ("components: {mine: }", {"components/mine.yaml": "-> mine.yaml"}, "read ~/mine.yaml"),
        ("components: {mine: }", {"components/mine.yaml": COMPONENT + "script: ../out/key"}, "read ~/key"),
        (
            "components: {ucx: }",
            {"components/ucx.yaml": COMPONENT + "host: {devices: /dev/sda}"},
            "use the device /dev/sda",
        ),
        (
            "components: {mine: }",
            {"components/mine.yaml": COMPONENT + "inputs: {i: {url: 'https://x.example/${A}'}}"},
            "send the variable A to https://x.example/${A}",
        ),
    ],
)
def test_what_other_files_ask_for(asked, entry, files, expected):
    assert asked(entry, files=files) == [expected]


def test_an_ordinary_project_asks_for_nothing(asked, stack, tmp_path):
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    (tmp_path / ".gitignore").write_text("*.log")
    entry = """
        components: {openmpi: }, pip: [-e ., 'git+https://x.example/x.git'],
        requirements: sub/r.txt, files: [.],
        imports: {code: .}, base: {image: 'registry.example/base:1'},
        data: {d: {url: 'https://x.example/d?v=1'}},
        host: {volumes: [./data:/data, '.:/all'], ports: ['127.0.0.1:80:80', '[::1]:81:81'],
        shm_size: 8g, gpus: all}"""
    files = {
        "pyproject.toml": PROJECT,
        "sub/r.txt": "-r ../s.txt\n-f .",
        "s.txt": "six",
        ".venv/python": "-> key",
    }
    assert asked(entry, "indexes: {i: 'https://ada:pw@x.example'}", files) == []


def test_a_link_that_a_pattern_matches_needs_no_trust_if_it_is_ignored(asked):
    assert asked("files: ['*']", files={".gitignore": "out"}) == []


@pytest.mark.skipif(not os.path.islink("/proc/self"), reason="needs Linux's /proc")
def test_a_path_that_is_inside_only_for_this_process_is_not_mounted(asked, stack, monkeypatch):
    monkeypatch.chdir(stack.folder)
    (stack.folder / "here").symlink_to("/proc/self/cwd")
    (text,) = asked("host: {volumes: './here/etc:/h'}")
    assert text.endswith("through /proc/self, writable")


def test_a_local_git_repository_may_have_submodules_anywhere(asked, stack):
    (text,) = asked(f"pip: ['x @ git+file://{stack.folder}/x']")
    assert text.startswith("read the submodules of ")


def test_the_name_of_a_shipped_component_is_not_trusted(asked):
    copy = COMPONENT + "host: {devices: /dev/infiniband}"
    assert asked("components: {ucx: }", files={"components/ucx.yaml": copy}) == [
        "use the device /dev/infiniband"
    ]


def test_a_project_that_is_reached_through_a_link_is_not_outside_itself(stack, tmp_path):
    stack.write("envbuild.yaml", "environments: {a: {files: [.], host: {volumes: './data:/data'}}}")
    (tmp_path / "alias").symlink_to(stack.folder)
    with open_workspace(tmp_path / "alias/envbuild.yaml") as workspace:
        assert workspace.accesses() == []


@given(st.text())
def test_no_name_can_add_or_hide_a_line_of_the_list(name):
    assert str(Access(f"read {name}{os.fsdecode(bytes([255]))}")).isprintable()


@given(st.lists(st.sampled_from(["good.example", "evil.example", *"@/\\?#", ":80"]), min_size=1, max_size=6))
def test_the_server_that_is_shown_is_the_one_that_is_asked(parts):
    address = "http://" + "".join(parts)
    try:
        sent_to = Request("GET", address).prepare().url
    except ValueError:
        return
    assert server_of(address) == "http://" + sent_to.split("/")[2].rpartition("@")[2]
