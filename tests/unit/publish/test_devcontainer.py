import json


def test_a_devcontainer_keeps_what_people_add_to_it(cli):
    cli.variables["ENVBUILD_REGISTRY"] = ""
    export = ("export", "gpu-cuda101", "--format", "devcontainer")
    cli(*export)
    path = cli.folder / ".devcontainer/devcontainer.json"
    settings = json.loads(path.read_bytes())
    assert (settings["image"], settings["hostRequirements"]) == ("mindspore:gpu-cuda101", {"gpu": "optional"})

    path.write_text(json.dumps(settings | {"forwardPorts": [8888]}))
    cli(*export, "-o", ".devcontainer", "--registry", "images.invalid")
    updated = json.loads(path.read_bytes())
    assert updated["forwardPorts"] == [8888] and updated["image"].startswith("images.invalid/")

    path.write_text("// Mine.\n{}")
    assert "there already" in cli(*export, status=2).stderr
    assert path.read_text() == "// Mine.\n{}"
