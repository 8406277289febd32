import pytest

from envbuild.features.revive.tables import distribution_of, provides


@pytest.mark.parametrize(
    ("module", "distribution"),
    [
        ("cv2", "opencv-python"),
        ("sklearn.metrics", "scikit-learn"),
        ("google.protobuf.message", "protobuf"),
        ("typing_extensions", "typing-extensions"),
        ("pyro", "pyro-ppl"),
        ("tokenization", None),
        ("gin", "gin-config"),
        ("socks", "pysocks"),
        ("kafka.errors", "kafka-python"),
        ("openTSNE", "opentsne"),
        ("flask_cors", "flask-cors"),
        # PyPI has packages with these names, but no code means them.
        ("utils", None),
        ("config", None),
        ("google.unheard_of", None),
        ("a_module_that_no_table_has", None),
    ],
)
def test_a_module_maps_by_tables_alone(module, distribution):
    assert distribution_of(module) == distribution


def test_other_builds_and_condas_names_provide_a_module_too():
    assert provides("tensorflow_gpu", "tensorflow.keras") and provides("pytorch", "torch")
    assert provides("opencv-python-headless", "cv2") and not provides("torchvision", "torch")
    assert provides("python-unlisted", "unlisted.inner") and not provides("unlisted-extras", "unlisted")
