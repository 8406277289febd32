"""Single inputs, base images and rules, locked against loopback repositories."""

import json
from dataclasses import replace

from envbuild.lock.environment import Upgrade, lock_environment, why_stale
from envbuild.lock.file import read_lock
from envbuild.lock.model import BaseImage
from envbuild.lock.resolvers import Resolvers
from envbuild.sources.model import Role
from tests.support.fetching import connections_for
from tests.support.indexes import wheel
from tests.support.packages import sha256


def with_inputs(**inputs):
    return json.dumps({"environments": {"a": {"checks": [{"name": "c", "run": "true", "inputs": inputs}]}}})


def inputs_of(locked):
    return {group.name: one.file for group, one in locked.inputs.items() if group.role is Role.CHECK}


def test_an_input_is_one_file_without_its_dependencies_and_stays_until_it_is_upgraded(stack, server):
    stack.conda.add("data", "1", "absent")
    stack.pypi.add(wheel("model", "1", "absent"))
    stack.pypi.add(wheel("model", "1", tag="cp27-cp27m-win32"))
    server.files["/set.bin"] = b"first"
    wanted = {
        "conda": {"conda": "data"},
        "pure": {"pip": "model"},
        "foreign": {"pip": "model", "tag": "cp27-cp27m-win32"},
        "plain": {"url": f"{server.url}/set.bin"},
    }
    first = inputs_of(stack.lock(with_inputs(**wanted)))
    assert {name: file.filename for name, file in first.items()} == {
        "conda": "data-1-0.tar.bz2",
        "pure": "model-1-py3-none-any.whl",
        "foreign": "model-1-cp27-cp27m-win32.whl",
        "plain": "set.bin",
    }
    assert first["plain"].sha256 == sha256(b"first")

    stack.conda.add("data", "2")
    stack.pypi.add(wheel("model", "2"))
    server.files["/set.bin"] = b"second"
    second = inputs_of(stack.lock(with_inputs(**wanted, more={"conda": "data=2"})))
    assert second.pop("more").version == "2" and second == first
    third = inputs_of(stack.lock(upgrade=Upgrade.of(False, ["Model"])))
    assert (third["pure"].version, third["foreign"].version, third["conda"].version) == ("2", "1", "1")


def test_an_input_that_does_not_exist_is_refused_with_its_line(stack):
    stack.pypi.add(wheel("model", "1"))
    said = stack.refusal(with_inputs(m={"pip": "model", "tag": "cp27-cp27m-win32"}))
    assert "envbuild.yaml:1: the index has no file for model with the tag cp27-cp27m-win32" in said
    assert "exactly one origin" in stack.refusal(with_inputs(m={"pip": "model", "conda": "model"}))


def test_what_a_base_image_has_is_not_locked_again(stack, tmp_path):
    stack.conda.add("tool", "1", "python 3.7.*", "zlib")
    stack.conda.add("zlib", "2")
    stack.pypi.add(wheel("app", "1", "six", "extra"))
    stack.pypi.add(wheel("extra", "1"))
    environment = stack.plan("base: {image: 'lab:1'}\nenvironments: {a: {conda: [tool], pip: [app]}}")["a"]
    base = BaseImage(
        "lab:1", "", "c", 1, "debian bookworm", "2.36", (), ("python=3.7.5=0", "zlib=1=0"), ("six==1.0",)
    )
    old = replace(read_lock(stack.matrix.with_suffix(".lock"))["seed"], sections={}, base=base)
    made = connections_for(
        tmp_path, {"pypi": stack.pypi.url, "conda-forge": stack.conda.url, "debian": stack.pypi.url}
    )
    # The tools are those of the shipped lock, and no engine is needed for an image that is pinned already.
    locked = lock_environment(environment, old, [], Upgrade(), Resolvers(made, bases=None))
    assert list(locked.section("conda").installed()) == ["tool"]
    assert set(locked.section("pypi").installed()) == {"app", "extra"}
    assert why_stale(environment, locked) is None


def test_a_partial_version_may_not_resolve_past_the_rules_that_were_applied(stack):
    stack.conda.add("lib", "1.9")
    stack.write(
        "components/lib.yaml",
        "title: Lib\nsummary: A library.\npackage: conda lib\nversions: [{when: 1.0..1.2}]",
    )
    said = stack.refusal("environments: {a: {components: {lib: 1}}}")
    assert "lib 1 resolves to 1.9, but was planned as 1.0 to 1.2" in said
    stack.conda.add("lib", "1.2")
    assert stack.versions("environments: {a: {components: {lib: 1.2}}}", "conda") == {"lib": "1.2"}
