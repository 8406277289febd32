import json


def test_a_subfolder_has_the_projects_environments_and_the_shipped_ones(cli):
    cli.write("environments: {main: }")
    cli.folder /= "src"
    cli.folder.mkdir()
    for name, image in (("main", "project:main"), ("cpu", "mindspore:cpu")):
        assert json.loads(cli("show", name, "--json").stdout)["image"] == image
