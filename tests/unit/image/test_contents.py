from envbuild.image.contents import Contents, FileState, differences


def test_the_fingerprint_covers_all_but_times_and_layers():
    def image(content="c", mode="644", owner="0:0", time=1, layer="a", path="/x", variable="A=1"):
        return Contents({path: FileState(content, mode, owner, time, layer)}, {"Env": [variable]})

    assert image().fingerprint == image(time=2, layer="b").fingerprint
    others = [
        image(content="d"),
        image(mode="755"),
        image(owner="1:0"),
        image(path="/y"),
        image(variable="A=2"),
    ]
    assert len({one.fingerprint for one in (image(), *others)}) == 6
    assert all(list(differences(image(), other)) for other in others)
