"""Read what a repository's Dockerfile installs, sets and runs."""

import io
import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from dockerfile_parse import DockerfileParser
from dockerfile_parse.util import WordSplitter
from pydantic import ValidationError

from envbuild.base.logins import has_secret_login
from envbuild.features.revive.guess.instructions.model import Kind, Statement
from envbuild.features.revive.guess.instructions.shell import read_setting, read_shell
from envbuild.features.revive.rules import exactly
from envbuild.features.revive.tables import tables
from envbuild.matrix.schema import EnvironmentSpec
from envbuild.matrix.tools import toolchain
from envbuild.plan.logins import holds_login, login_problems

_COMPONENTS = ("cuda", "cudnn")
_IGNORED = {"COMMENT", "MAINTAINER", "ARG", "SHELL", "WORKDIR"}
# These describe the old image's own layout or build, and envbuild's components set their own.
_LAYOUT = re.compile(
    r"(?i)(LD_LIBRARY_|LIBRARY_|C)?PATH|HOME|DEBIAN_FRONTEND|(NVIDIA|CUDNN|CONDA|PIP)_.*|CUDA_(?!VISIBLE).*|.*_proxy"
)
_SECRET = re.compile(r"(?i)TOKEN(?!IZ|S)|SECRET|PASS|PWD|KEY|CREDENTIAL|AUTH|(?<![a-z])(PAT|PW|DSN)(?![a-z])")
# A long run of letters and digits may be a token, whatever it is called. A path is the old image's own.
_ODD_VALUE = re.compile(r"(?=[\w+=-]*\d)[\w+=-]{20}|(^|:)/(?!/|tmp\b)")
_SHELLS = re.compile(r"(/usr)?(/bin/)?(ba|z)?sh( -l)?|")

_Step = tuple[dict[str, Any], dict[str, str]]
"""An instruction as the parser gives it, with the variables that are set there."""


def read_dockerfile(text: str, name: str) -> Iterator[Statement]:
    """Yield the statements of the last stage, and of the stages that it starts from."""
    parser = DockerfileParser(fileobj=io.BytesIO(text.encode()))
    stages: dict[str, list[_Step]] = {}
    steps: list[_Step] = []
    arguments: dict[str, str] = {}
    try:
        for step, context in zip(parser.structure, parser.context_structure, strict=True):
            if step["instruction"] == "FROM":
                expanded = _expanded(step["value"], arguments)
                words = [one for one in expanded.split() if not one.startswith("--")] or [""]
                steps = [*stages[words[0]]] if words[0] in stages else [(step | {"value": words[0]}, {})]
                stages[words[-1] if len(words) > 1 else ""] = steps
            elif stages:
                steps.append(
                    (
                        step | {"set": context.line_envs or context.line_labels},
                        {**arguments, **context.args, **context.envs},
                    )
                )
            else:
                arguments |= context.args
    except (ValueError, IndexError):
        yield Statement(Kind.UNREAD, "a Dockerfile that cannot be parsed", name)
        return
    yield from _statements(steps, name)


def _statements(steps: list[_Step], name: str) -> Iterator[Statement]:
    copies = set(_copies(steps))
    command: dict[str, tuple[str, str]] = {}
    last: dict[str, list[Statement]] = {}

    def local(text: str) -> str:
        """Return text with the folder that the repository was copied to written as the current one."""
        for copy in copies - {"/"}:
            text = re.sub(rf"(?<![\w./]){re.escape(copy)}(?![\w.-])", ".", text)
        return text

    for step, variables in steps:
        instruction, where = step["instruction"], f"{name}:{step['startline'] + 1}"
        value = _expanded(step["value"], variables)
        if instruction == "FROM":
            yield from _base_image(value, where)
        elif instruction == "RUN":
            # In the JSON form, the script is the last argument of a shell.
            script = words[-1] if (words := _json_form(value)) else value
            yield from read_shell(re.sub(r"^(--\S+\s+)+", "", script), where)
        elif instruction == "ENV":
            is_safe = not _uses_secret(step)
            for key, text in step["set"].items():
                if sources := list(read_setting(key, text, where)):
                    yield from sources
                elif is_safe and _carries_over(key, local(text)):
                    yield Statement(Kind.VARIABLE, f"{key}={local(text)}", where)
                else:
                    yield Statement(Kind.UNREAD, f"the variable {key}", where)
        elif instruction in ("CMD", "ENTRYPOINT"):
            words = _json_form(step["value"])
            command[instruction] = (step["value"] if words is None else shlex.join(words)), where
        elif instruction in ("USER", "HEALTHCHECK"):
            last[instruction] = list(_service_keys(step, local(value), where))
        elif instruction in ("EXPOSE", "LABEL"):
            yield from _service_keys(step, value, where)
        elif instruction in ("COPY", "ADD"):
            if "://" in value or "--from" in value:
                yield Statement(Kind.UNREAD, instruction, where)
        elif instruction not in _IGNORED:
            yield Statement(Kind.UNREAD, instruction, where)
    yield from (one for statements in last.values() for one in statements)
    parts = [command[key] for key in ("ENTRYPOINT", "CMD") if key in command]
    script = local(" ".join(text for text, _ in parts if text))
    options = re.findall(r"(?:--?|\$\{?)([\w-]+)|(\w+)=", script)
    if has_secret_login(script, is_code=True) or any(_SECRET.search("".join(one)) for one in options):
        yield Statement(Kind.UNREAD, "a command that may hold a secret", parts[-1][1])
    elif re.match(r"/(?!(usr/)?bin/)", script):
        yield Statement(Kind.UNREAD, "a command that only the old image has", parts[-1][1])
    elif not _SHELLS.fullmatch(script):
        yield Statement(Kind.COMMAND, script, parts[-1][1])


def _service_keys(step: dict[str, Any], value: str, where: str) -> Iterator[Statement]:
    """Yield the keys that USER, EXPOSE, LABEL or HEALTHCHECK stands for, if a matrix can hold them."""
    instruction = step["instruction"]
    settings: list[tuple[tuple[str, ...], str]] = []
    if instruction == "LABEL":
        # A label with a variable is filled in for each build, as with its commit, or may be a secret.
        if "$" not in step["value"]:
            settings = [(("labels", name), text) for name, text in step["set"].items()]
    elif instruction == "EXPOSE":
        settings = [(("expose",), port) for port in value.split()]
    elif instruction == "USER":
        settings = [] if value == "root" else [(("user",), value)]
    elif found := re.fullmatch(r"(?is)((?:--\S+\s+)*)CMD\s+(.+)", value):
        script = shlex.join(words) if (words := _json_form(found[2])) else found[2]
        if holds_login(script) or _uses_secret(step) or not script.replace("\t", " ").isprintable():
            yield Statement(Kind.UNREAD, instruction, where)
            return
        options = [("run", script), *re.findall(r"--([\w-]+)=(\S+)", found[1])]
        settings = [(("healthcheck", name.replace("-", "_")), text) for name, text in options]
        # Many base images have these, so the Dockerfile need not install them.
        if tool := re.match(r"(curl|wget) ", script):
            yield Statement(Kind.APT, tool[1], where)
    if not settings and value.lower() not in ("root", "none"):
        yield Statement(Kind.UNREAD, instruction, where)
    for keys, text in settings:
        try:
            spec = EnvironmentSpec.model_validate({keys[0]: {keys[1]: text} if keys[1:] else text})
        except ValidationError:
            spec = None
        if spec and not any(login_problems(spec, (), (), ())):
            yield Statement(Kind.SETTING, text, where, keys=keys)
        else:
            yield Statement(Kind.UNREAD, f"a part of {instruction}", where)


def _uses_secret(step: dict[str, Any]) -> bool:
    """Return whether an instruction uses a secret variable, which makes its own values as secret."""
    return any(map(_SECRET.search, re.findall(r"\$\{?(\w+)", step["value"])))


def _carries_over(key: str, value: str) -> bool:
    """Return whether a variable means the same in a new image, and cannot be a secret."""
    is_valid = re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) and value.isprintable()
    is_secret = _SECRET.search(key) or has_secret_login(value) or _ODD_VALUE.search(value)
    return bool(is_valid) and not is_secret and not _LAYOUT.fullmatch(key)


def _copies(steps: list[_Step]) -> Iterator[str]:
    """Yield the folders of the image to which the whole repository is copied."""
    folder = "/"
    for step, variables in steps:
        words = _expanded(step["value"], variables).split()
        if step["instruction"] == "WORKDIR":
            folder = posixpath.join(folder, *words[:1])
        elif step["instruction"] in ("COPY", "ADD") and words[-2:-1] in (["."], ["./"]):
            yield posixpath.normpath(posixpath.join(folder, words[-1]))


def _expanded(value: str, variables: Mapping[str, str]) -> str:
    """Fill in the variables that are known. The others stay, so that their words are reported as unread."""

    def fill(found: re.Match[str]) -> str:
        return str(WordSplitter(found[0], envs=dict(variables)).dequote() or found[0])

    return re.sub(r"\$(\w+|\{\w+\})", fill, value)


def _json_form(value: str) -> list[str] | None:
    """Return the words of an instruction's JSON form, or None if it has the shell form."""
    try:
        words = json.loads(value)
    except ValueError:
        return None
    return words if isinstance(words, list) and all(isinstance(one, str) for one in words) else None


def _base_image(image: str, where: str) -> Iterator[Statement]:
    matches = [found for pattern in tables().images if (found := re.search(pattern, image))]
    if not matches:
        yield Statement(Kind.UNREAD, f"the base image {image}", where)
    for name, version in (pair for found in matches for pair in found.groupdict().items() if pair[1]):
        if name == toolchain().interpreter:
            yield Statement(Kind.PYTHON, f"=={version}.*", where)
        elif name in _COMPONENTS:
            yield Statement(Kind.COMPONENT, f"{name}={version}", where)
        else:
            yield Statement(Kind.PIP, name.replace("_", "-") + exactly(version), where)
