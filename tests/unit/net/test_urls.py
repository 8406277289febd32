import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.net.urls import has_credentials, has_login, redact, strip_credentials, strip_from_file
from tests.support.indexes import Index, wheel


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://ada:pw@index.example/simple", "https://index.example/simple"),
        ("https://token@index.example/my feed?key=p w#top", "https://index.example/my feed"),
        ("https://conda.example/t/p'w/corp", "https://conda.example/corp"),
        ("git+ssh://ada:pw@git.example/a.git", "git+ssh://git.example/a.git"),
        ("${INDEX}/simple?key=pw", "${INDEX}/simple"),
        ("index.example/simple?key=pw", "index.example/simple"),
    ],
)
def test_credentials_go_and_the_rest_stays(url, expected):
    assert strip_credentials(url) == expected
    assert has_credentials(url) and not has_credentials(expected)


@pytest.mark.parametrize("url", ["git+ssh://git@git.example/a.git@v1", "https://x.example/a@b/t/c"])
def test_a_url_without_credentials_is_unchanged(url):
    assert strip_credentials(url) == url and not has_login(url)


@given(
    st.text("az9:@'\"#%?!$", max_size=6),
    st.sampled_from(["https://ada:{}@x.example/s", "ssh://ada:{}@x.example/s", "https://x.example/s?key={}"]),
    st.sampled_from(["{}", "see '{}': refused", "a\n{} b"]),
)
def test_no_secret_survives_in_a_message(awkward, url, surroundings):
    redacted = redact(surroundings.format(url.format(f"{awkward}SECRET{awkward}")))
    assert "SECRET" not in redacted and "://x.example/s" in redacted


def test_a_dependency_file_still_works_without_its_credentials():
    harmless = '["https://a.example","me@b.example"] s3://b/k?version=3 ${ROOT}/file?.txt\n'
    text = "-i https://a:pw@x.example/s\nb @ https://x.example/b.zip?pw#egg=b\n"
    assert (
        strip_from_file(text + harmless)
        == "-i https://x.example/s\nb @ https://x.example/b.zip#egg=b\n" + harmless
    )


def test_a_password_that_is_not_percent_encoded_logs_in(stack, private):
    private.login = b"ada:s3cret'/ #;@s3cret"
    index = Index(private, "/corp")
    index.add(wheel("acme", "1"))
    url = index.url.replace("://", f"://{private.login.decode()}@")
    stack.write("requirements.txt", f"--extra-index-url {url}\nacme\n")
    assert stack.versions("environments: {a: {requirements: requirements.txt}}") == {"acme": "1"}
    stack.write("requirements.txt", f"--extra-index-url {url}\n{url}/files/missing-1-py3-none-any.whl\n")
    assert "s3cret" not in stack.refusal() + stack.lock_text()
