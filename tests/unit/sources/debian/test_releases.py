import datetime

import pytest

from envbuild.base.diagnostics import collecting
from envbuild.sources.debian import releases
from envbuild.sources.debian.request import BaseSystem, DebianRequest


def test_every_release_has_its_support_dates():
    known = releases.known_releases()
    assert known.support.keys() == known.releases.keys()


@pytest.mark.parametrize(
    ("day", "security", "system", "words"),
    [
        ("2026-07-11", False, None, None),
        ("2026-07-12", False, None, "add `security: true`"),
        ("2026-07-12", False, "debian bookworm", "add `security: true`"),
        ("2026-07-12", False, "other bookworm", None),
        ("2028-06-30", True, None, None),
        ("2028-07-01", True, None, "no security updates since 2028-06-30"),
    ],
)
def test_the_notice_follows_the_releases_support(monkeypatch, day, security, system, words):
    monkeypatch.setattr(releases, "today", lambda: datetime.date.fromisoformat(day))
    request = DebianRequest(release="bookworm", security=security, image=system and BaseSystem(system, "c"))
    with collecting() as notices:
        request.report_risks()
    assert words in notices[0].message if words else not notices
