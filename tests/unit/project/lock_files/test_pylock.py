from tests.support.indexes import Index, wheel
from tests.support.lock_files import pip_of


def test_files_with_no_index_are_taken_from_their_addresses(stack, server):
    own, wheels = Index(server, "/own"), []
    for tag in ("cp37-cp37m-manylinux1_x86_64", "cp38-cp38-manylinux1_x86_64", "cp311-cp311-win_amd64"):
        sha256 = own.add(package := wheel("a", "1", tag=tag))
        wheels.append(f'{{url = "{own.url}/files/{package[0]}", hashes = {{sha256 = "{sha256}"}}}}')
    text = f"""
        lock-version = "1.0"
        created-by = "test"
        dependency-groups = ["dev"]
        default-groups = ["default"]
        [[packages]]
        name = "a"
        marker = "'default' in dependency_groups"
        wheels = [{", ".join(wheels)}]
        [[packages]]
        name = "b"
        marker = "'dev' in dependency_groups"
        vcs = {{type = "git", url = "https://example.org/b.git", commit-id = "abc"}}
        """
    stack.write("pylock.toml", text)
    files = stack.lock("environments: {a: {requirements: pylock.toml}}").section("pypi").installed()
    assert [one.filename for one in files.values()] == ["a-1-cp38-cp38-manylinux1_x86_64.whl"]
    assert pip_of(stack, "pylock.toml[dev]")[-1] == "b @ git+https://example.org/b.git@abc"
