import re
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.base.logins import has_secret_login, quote_logins, strip_logins
from envbuild.net.urls import redact

AWKWARD = st.text("a9 /#?'\"@:;[]\\&$é", max_size=4)
# With these passwords the text is a valid URL as it stands, or a valid URL and a next word.
AMBIGUOUS = re.compile(r"^[9 /'\"]|@.*/.* ")


@given(
    st.sampled_from(["ada", "ada@corp.example", "ada.l"]),
    st.builds("{}Se_cret{}".format, AWKWARD, AWKWARD).filter(lambda text: not AMBIGUOUS.search(text)),
    st.sampled_from(["x.example", "127.0.0.1:8080", "localhost", "[::1]:80"]),
    st.sampled_from(["{}", "-i {}  # mail me@corp.example", '["{}","me@b.example"]']),
)
def test_a_password_may_have_any_character(user, password, host, line):
    url = f"https://{user}:{password}@{host}/simple"
    assert strip_logins(line.format(url)) == line.format(f"https://{host}/simple")
    parts = urlsplit(quote_logins(url))
    assert (unquote(parts.username), unquote(parts.password), parts.path) == (user, password, "/simple")
    assert quote_logins(quote_logins(url)) == quote_logins(url)


@pytest.mark.parametrize(
    ("login", "rest"),
    [
        ("ada:/pw", "x.example"),
        ("ada:://p://", "x.example/simple"),
        ("ada:'pw", "x.example/simple"),
        ("ada: pw", "x.example/simple"),
        ("ada:p/w", "nexus:8081/simple"),
        ("ada:pw", "gitlab/repo.git@v1"),
        ("ada:p@ss/w", "x.example/repo.git@feature/x"),
        ("ada:p/w", "x.example/repo@v1"),
    ],
)
def test_where_a_login_ends(login, rest):
    assert strip_logins(f"https://{login}@{rest}") == f"https://{rest}"


@pytest.mark.parametrize(
    "text",
    [
        "git+http://gitlab:8080/repo.git@v1.0",
        "git+http://gitlab/repo@release.candidate",
        "git+ssh://git@git.example:team/repo.git@v1",
        "https://x.example:8443/users/me@corp.example/simple",
        "http://nexus:8081/simple # ask me@corp.example",
        "http://localhost:${PORT}/a me@corp.example",
        "file:///home/me@corp.example/wheels",
        "https://wiki/team@corp.com/x",
        "http://nexus:8081/team@corp.example/simple",
        "https://wiki?ask=team@corp.example",
        "s3://bucket/me@corp.example/key",
    ],
)
def test_an_at_sign_elsewhere_is_no_login(text):
    assert strip_logins(text) == quote_logins(text) == text


@pytest.mark.parametrize("login", ["ada:12/34", "xK9/Zq", "t+o/k/en=="])
def test_a_message_hides_what_may_have_been_meant_as_a_login(login):
    assert redact(f"cannot get https://{login}@x.example/a") == "cannot get https://...x.example/a"


def test_a_variable_is_no_secret():
    assert not has_secret_login("https://ada:${WORD}@x.example https://${TOKEN}@x.example")
    assert quote_logins("https://${A}:${B}@x.example") == "https://${A}:${B}@x.example"
    assert has_secret_login(text := "https://ada:$WORD@x.example")
    assert not has_secret_login(text, is_code=True)
