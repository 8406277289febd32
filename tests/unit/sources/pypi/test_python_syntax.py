"""A setup.py in Python 2 is read like one in Python 3."""

import pytest

from envbuild.sources.pypi.project import read_project
from envbuild.sources.pypi.python_syntax import parse_script


@pytest.mark.parametrize(
    "code",
    [
        'print "é", \\\n  b,',
        'if a: print >>sys.stderr, """x\nsetup(install_requires=["no"])""" % `b`',
        "exec open('version.py').read() in names",
        "with open(a) as f: exec f",
        "try: a\nexcept (OSError, IOError), error: raise SystemExit, 'no'",
        "os.chmod(a, 0755 | 00 | 10L | 0xFFL)",
        "a = ur'\\u' + `b` + 'C:\\Users\\new\\\\Names' if c <> d else e",
        "def f(a, (b, c), (d, e)=(1, 2)): return lambda (x, y): run(async=True)",
        "if a:\n\tb = 1\n        print b",
    ],
)
def test_requirements_are_read_around_python_2s_syntax(code):
    text = f"needs = ['a>=1']\n{code}\nsetup(name='p', version=u'1.0', install_requires=needs + [ur'b'])\n"
    project = read_project({"setup.py": text})
    assert (project.name, project.version, project.requires) == ("p", "1.0", ("a>=1", "b"))
    assert parse_script(text).body[-1].lineno == text.count("\n")


def test_a_mistake_is_reported_at_its_own_line():
    with pytest.raises(SyntaxError) as refused:
        parse_script("print '''a\nb'''\nsetup(a b)\n")
    assert refused.value.lineno == 3
