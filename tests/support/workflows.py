"""Run the commands of a generated workflow, in order, as its CI system would."""

import json
import re
import subprocess
import sys
from pathlib import Path

import yaml

_EXPRESSION = re.compile(r"\$\{\{ (.*?) \}\}")
_INSTALLING = "pip install"
_OPERATORS = {
    " || ": lambda left, right: left or right,
    " && ": lambda left, right: left and right,
    " == ": lambda left, right: left == right,
    " != ": lambda left, right: left != right,
}


def _bash(script, user, variables):
    # A runner trusts only what the workflow tells it to.
    variables = user.variables | {"ENVBUILD_TRUST": ""} | variables
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script], cwd=user.folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
    return done.stdout + done.stderr


class GitHub:
    """A self-hosted runner with no GPU, on which the programs are installed already."""

    def __init__(self, file, user, registry, scratch):
        self.settings = {}
        """The repository's secrets and variables."""
        self._workflow = yaml.safe_load(file.read_text(encoding="utf-8"))
        self._user, self._registry, self._scratch = user, registry, scratch
        self.results = scratch / "results"
        self.summary = scratch / "summary.md"
        self.output = ""

    def run(self, job, base="", most=None):
        """The plan, then the job for each of its entries. Returns their names."""
        planned = self._job("plan", {"github.event.pull_request.base.sha": base})
        entries = json.loads(planned["matrix"])["include"][:most]
        for entry in entries:
            self._job(job, {f"matrix.{name}": value for name, value in entry.items()})
        return [entry["name"] for entry in entries]

    def _job(self, name, context):
        login, token = self._registry.login
        context |= {"github.token": token, "runner.environment == 'github-hosted'": False}
        context |= {"runner.temp": str(self._scratch)}
        context |= {"github.server_url": "", "github.workflow_ref": ""}
        context |= {"github.event.repository.visibility": "private"}

        def value(expression):
            if "vars[" in expression:
                return ""
            for operator, combine in _OPERATORS.items():
                if operator in expression and expression not in context:
                    return combine(*map(value, expression.split(operator, 1)))
            if expression.startswith("'"):
                return expression.strip("'")
            group, _, key = expression.partition(".")
            if group in ("secrets", "vars", "env"):
                return (variables if group == "env" else self.settings).get(key, "")
            return not context[expression[1:]] if expression.startswith("!") else context[expression]

        def text(found):
            result = value(found[1])
            return json.dumps(result) if isinstance(result, bool) else result

        def filled(variables):
            return {k: _EXPRESSION.sub(text, v) for k, v in variables.items()}

        job = self._workflow["jobs"][name]
        files = {key: self._scratch / key for key in ("GITHUB_ENV", "GITHUB_OUTPUT")}
        for path in files.values():
            path.write_text("")
        variables = {
            **filled(self._workflow["env"] | {"ENVBUILD_REGISTRY": f"{self._registry.address}/Team/Project"}),
            **filled(job.get("env", {})),
            **{key: str(path) for key, path in files.items()},
            "GITHUB_STEP_SUMMARY": str(self.summary),
            "GITHUB_ACTOR": login,
            "RUNNER_TEMP": str(self._scratch),
        }
        for step in job["steps"]:
            if _INSTALLING in step.get("run", _INSTALLING):
                continue
            if "if" not in step or value(_EXPRESSION.sub(r"\1", step["if"])):
                self.output += _bash(step["run"], self._user, variables | filled(step.get("env", {})))
                variables |= _pairs(files["GITHUB_ENV"])
        return _pairs(files["GITHUB_OUTPUT"])


def _pairs(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines())


class GitLab:
    """A runner that uses this machine's engine and store, on which envbuild is installed already."""

    def __init__(self, file, user, registry, scratch):
        self.settings = {}
        """The project's CI/CD variables."""
        self._pipeline = yaml.safe_load(file.read_text(encoding="utf-8"))
        self._user = user
        self.results = user.folder / ".envbuild/results"
        self._variables = self._pipeline[".envbuild"]["variables"] | {
            "CI_REGISTRY": registry.address,
            "CI_REGISTRY_USER": registry.login[0],
            "CI_REGISTRY_PASSWORD": registry.login[1],
            "ENVBUILD_REGISTRY": f"{registry.address}/team/project",
            "PUSHED": self._pipeline[".envbuild-image"]["variables"]["PUSHED"],
            "CI_SERVER_HOST": "gitlab.com",
            "CI_PROJECT_VISIBILITY": "private",
            "TMPDIR": str(scratch),
        }
        self.output = ""

    def run(self, task, base="", most=None):
        variables = self._variables | {"ENVBUILD_TASK": task, "CI_MERGE_REQUEST_DIFF_BASE_SHA": base}
        variables |= self.settings
        self._job("envbuild-plan", variables)
        jobs = [*yaml.safe_load((self._user.folder / ".envbuild/jobs.yml").read_text()).items()][:most]
        for _, job in jobs:
            self._job(job["extends"], variables | job.get("variables", {}))
        return [name.removeprefix("image ") for name, job in jobs if "variables" in job]

    def _job(self, name, variables):
        while "script" not in self._pipeline[name]:
            name = self._pipeline[name]["extends"]
        before = [line for line in self._pipeline[".envbuild"]["before_script"] if _INSTALLING not in line]
        self.output += _bash("\n".join([*before, *self._pipeline[name]["script"]]), self._user, variables)
