import pytest

from envbuild.errors import InputError
from tests.support.plans import plan_of


@pytest.mark.parametrize(
    "text",
    [
        "extends: URL",
        "name: URL",
        "environments: {a: {URL: 1}}",
        "environments: {a: {apt: [URL], files: [URL], conda_file: URL, skip: [URL]}}",
        "environments: {a: {checks: [{name: c, run: c, inputs: {d: {url: URL}}}]}}",
    ],
)
def test_a_login_in_the_wrong_place_is_not_quoted(tmp_path, text):
    with pytest.raises(InputError) as refused:
        plan_of(tmp_path, text.replace("URL", '"https://ada:s3cret/s3cret@x.example/a"'))
    assert "s3cret" not in str(refused.value)
