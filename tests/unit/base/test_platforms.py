import pytest

from envbuild.base.platforms import LINUX_AMD64, LINUX_ARM64, parse_platform
from envbuild.errors import InputError


@pytest.mark.parametrize(
    ("platform", "names"),
    [
        (LINUX_AMD64, ["linux/amd64", "amd64", "x86_64", "x86-64", "linux/x86_64", "linux-64", " AMD64 "]),
        (LINUX_ARM64, ["linux/arm64", "linux/arm64/v8", "arm64", "aarch64", "linux-aarch64", "Linux/ARM64"]),
    ],
)
def test_each_usual_name_is_understood(platform, names):
    assert {parse_platform(name) for name in names} == {platform}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("osx-arm64", "Apple Silicon runs linux/arm64"),
        ("linux/amd64,linux/arm64", "separately"),
        ("linux/arm/v7", "linux/amd64 or linux/arm64"),
        ("", "linux/amd64 or linux/arm64"),
    ],
)
def test_any_other_name_is_refused(text, advice):
    with pytest.raises(InputError, match=advice):
        parse_platform(text)
