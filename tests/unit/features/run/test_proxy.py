import shlex
from dataclasses import replace

import pytest
import trustme

from envbuild.engine.resources import Volume
from envbuild.features.run.options import RunOptions, Variable
from envbuild.features.run.proxy import CA_BUNDLE, with_host_network
from envbuild.net.settings import Settings
from tests.unit.features.run.test_launch import DOCKER, launch

PROXY = "http://ada:s3cret@proxy.example:3128"


def behind(own, settings=None, declared=(), engine=DOCKER, **typed):
    request = RunOptions(("true",), **typed)
    return with_host_network(launch(engine=engine, **typed), request, declared, settings or Settings(), own)


def proxies(made):
    return {
        name: text for name, text in made.container_options().environment.items() if "proxy" in name.lower()
    }


def test_with_no_settings_nothing_is_added():
    assert behind({"PATH": "/bin"}) == launch()


def test_both_spellings_are_passed_and_a_login_is_never_printed():
    made = behind({"HTTPS_PROXY": PROXY, "no_proxy": ".lab"})
    assert proxies(made) == {
        "HTTPS_PROXY": PROXY,
        "https_proxy": PROXY,
        "NO_PROXY": ".lab",
        "no_proxy": ".lab",
    }
    configured = behind({"HTTPS_PROXY": "http://other.example"}, Settings(proxy=PROXY))
    assert sorted(proxies(configured).values()) == [PROXY] * 4 + ["localhost,127.0.0.1"] * 2
    assert all("s3cret" not in shlex.join(one.cli_arguments()) for one in (made, configured))


def test_the_nodes_reach_each_other_directly():
    made = behind({"http_proxy": PROXY, "no_proxy": ".lab"}, nodes=2)
    assert proxies(made)["NO_PROXY"] == proxies(made)["no_proxy"] == ".lab,node1,node2"


def test_one_programs_certificates_leave_the_others_to_the_host():
    made = behind({"http_proxy": PROXY, "PIP_CERT": "~nobody-at-all/ca.pem"}, declared={"GIT_SSL_CAINFO"})
    variables = made.container_options().environment
    assert (variables["PIP_CERT"], variables.get("GIT_SSL_CAINFO")) == (CA_BUNDLE, None)


def test_nothing_is_written_into_a_mounted_folder():
    assert len(behind({"http_proxy": PROXY}).files) == 2
    assert behind({"http_proxy": PROXY}, volumes=(Volume("/mine", "/etc/apt"),)).files.keys() == {CA_BUNDLE}


def test_the_matrix_and_the_options_win():
    own = {"http_proxy": PROXY, "https_proxy": PROXY}
    made = behind(own, declared={"HTTP_PROXY", "SSL_CERT_FILE"}, variables=(Variable("HTTPS_PROXY", ""),))
    assert (proxies(made), made.files) == ({"HTTPS_PROXY": ""}, {})
    assert behind(own, network="none") == launch(network="none")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
def test_a_proxy_on_loopback_is_made_reachable_or_left_out(host, capsys):
    own = {"https_proxy": f"http://ada:a@b@{host}:7890/"}
    for made in (behind(own), behind(own, ports=("80:80",))):
        assert made.flags.network is None
        assert made.loopback_proxies["https_proxy"] == (host.strip("[]"), 7890)
    desktop = behind(own, engine=replace(DOCKER, in_desktop=True))
    assert proxies(desktop)["https_proxy"] == "http://ada:a@b@host.docker.internal:7890/"
    assert proxies(behind(own, nodes=2)) == proxies(behind(own, engine=replace(DOCKER, remote=True))) == {}
    assert "go without it" in capsys.readouterr().err


def test_named_certificates_join_the_public_ones_without_their_keys(tmp_path):
    first, second = trustme.CA(), trustme.CA()
    (tmp_path / "both.pem").write_bytes(first.private_key_pem.bytes() + first.cert_pem.bytes())
    (tmp_path / "folder").mkdir()
    second.cert_pem.write_to_path(tmp_path / "folder/ca.pem")
    own = {"PIP_CERT": str(tmp_path / "both.pem"), "SSL_CERT_FILE": str(tmp_path / "gone")}
    made = behind(own, Settings(ca_bundle=str(tmp_path / "folder")))
    bundle = made.files[CA_BUNDLE]
    assert all(one.cert_pem.bytes() in bundle for one in (first, second))
    assert bundle.count(b"BEGIN") == bundle.count(b"BEGIN CERTIFICATE") > 50
    assert made.container_options().environment["REQUESTS_CA_BUNDLE"] == CA_BUNDLE
