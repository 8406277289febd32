import json
import re
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from envbuild.base.platforms import LINUX_AMD64
from envbuild.render.dockerfile import bake_file


@given(st.lists(st.from_regex(r"a[._]?[._]?|default_?", fullmatch=True), unique=True))
def test_every_environment_gets_a_bake_target_of_its_own(names):
    bake = json.loads(
        bake_file([SimpleNamespace(name=name, image=f"demo:{name}", platform=LINUX_AMD64) for name in names])
    )
    targets = bake["group"]["default"]["targets"]
    assert [bake["target"][target]["context"] for target in targets] == names
    assert all(re.fullmatch(r"[\w-]+", target) and target != "default" for target in targets)
