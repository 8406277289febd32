import io
import tarfile

from envbuild.check.files import user_folder
from envbuild.store import tarstream


def test_the_users_data_has_a_folder_under_each_of_its_names_and_no_loop(tmp_path):
    (tmp_path / "test/images").mkdir(parents=True)
    (tmp_path / "test/images/1.png").write_text("one")
    (tmp_path / "test/up").symlink_to("..")
    (tmp_path / "validation").mkdir()
    (tmp_path / "validation/images").symlink_to("../test/images")
    tar = io.BytesIO(b"".join([*user_folder(tmp_path, "data"), tarstream.END]))
    with tarfile.open(fileobj=tar) as archive:
        assert {one.name: archive.extractfile(one).read() for one in archive if one.isfile()} == {
            "data/test/images/1.png": b"one",
            "data/validation/images/1.png": b"one",
        }
