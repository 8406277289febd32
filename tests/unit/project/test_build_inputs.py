import pytest

from envbuild.project.build_inputs import BuildFiles

FILES = {
    "setup.py": """
import versioneer
setup(description="Run train.py to start", long_description=open("README.md").read(),
      version=find("pkg/__init__.py"), scripts=glob("bin/*"), cffi_modules=["pkg/_build.py:ffi"],
      package_data={"pkg": ["*.json"]})
""",
    "setup.cfg": "[metadata]\nversion = file: VERSION\n[flake8]\nexclude = pkg/model.py",
    "pyproject.toml": '[tool.poetry]\nbuild = "build.py"\n[tool.ruff]\nexclude = ["train.py"]',
}
READ = [*FILES, "MANIFEST.in", "csrc/a.cu", "csrc/CMakeLists.txt", "pkg/a.pyx", "versioneer.py", "bin/train"]
READ += ["pkg/_build.py", "VERSION", "build.py"]
NOT_READ = ["train.py", "README.md", "pkg/__init__.py", "pkg/model.py", "pkg/a.json", "scripts/a.py"]


@pytest.mark.parametrize("path", READ + NOT_READ)
def test_only_what_the_build_reads_is_its_input(tmp_path, path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    assert BuildFiles(tmp_path).is_input(path) == (path in READ)
