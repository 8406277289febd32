import pytest

from envbuild.errors import MatrixError
from envbuild.net.settings import load_settings


@pytest.mark.parametrize(
    ("text", "size"),
    [("5GB", 5 * 10**9), ("1.5 gb", 15 * 10**8), ("2GiB", 2 * 2**30), ("0", 0), ("lots", None)],
)
def test_the_limit_is_a_setting(tmp_path, monkeypatch, text, size):
    (tmp_path / "config.yaml").write_text(f"store_limit: {text}")
    monkeypatch.setenv("ENVBUILD_CONFIG", str(tmp_path / "config.yaml"))
    if size is None:
        with pytest.raises(MatrixError, match="is not a size"):
            load_settings()
    else:
        assert load_settings().store_limit == size
