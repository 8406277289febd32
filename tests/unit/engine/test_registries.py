import pytest

from envbuild.engine.registries import RegistrySettings

SETTINGS = {
    "IndexConfigs": {"docker.io": {"Secure": True}, "lab.example:5000": {"Secure": False}},
    "InsecureRegistryCIDRs": ["127.0.0.0/8", "192.0.2.0/24"],
    "Mirrors": ["http://203.0.113.7:5000/", "https://203.0.113.8/"],
}


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("127.0.0.1:5000", True),
        ("lab.example:5000", True),
        ("192.0.2.7:5000", True),
        ("198.51.100.7", False),
        ("docker.io", False),
        ("203.0.113.7:5000", True),
        ("203.0.113.7", False),
        ("203.0.113.8", False),
    ],
)
def test_a_registry_is_insecure_only_if_the_engine_lists_it_so(host, expected):
    assert RegistrySettings(info={"RegistryConfig": SETTINGS}).is_insecure(host) is expected
