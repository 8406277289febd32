import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.project.code.model import Need
from envbuild.project.code.scanner import scan
from tests.support.properties import joined

REQUIRED, CONDITIONAL, OPTIONAL = Need


def script(text):
    return scan(textwrap.dedent(text).encode(), str)


def needs(text):
    found = {}
    for use in script(text).uses:
        found[use.name] = min(use.need, found.get(use.name, use.need))
    return found


def test_names_are_followed_through_aliases():
    assert set(
        needs("""
        import a.b, c as d
        from e.f import (g as h,
            i)
        from . import own
        from j import *
        def run(x=d.default):
            return a.b.k(h.l).m + own.n
        """)
    ) == {"a.b", "c", "e.f.g", "e.f.i", "j", "c.default", "a.b.k", "e.f.g.l"}


@pytest.mark.parametrize(
    ("text", "need"),
    [
        ("import m", REQUIRED),
        ("import\xa0m", REQUIRED),
        ("if __name__ == '__main__':\n  import m", REQUIRED),
        ("def main():\n  import m", REQUIRED),
        ("def a():\n  import m\ndef b():\n  a()\nb()", REQUIRED),
        ("class A:\n  import m", REQUIRED),
        ("try:\n  import m\nexcept ImportError:\n  raise SystemExit('install it')", REQUIRED),
        ("try:\n  import m\nexcept KeyboardInterrupt:\n  pass", REQUIRED),
        ("def unused():\n  import m", CONDITIONAL),
        ("def a():\n  import m\nif flag:\n  a()", CONDITIONAL),
        ("try:\n  import m\n  a()\n  b()\n  c()\n  d()\nexcept Exception:\n  log()", CONDITIONAL),
        ("if args.log:\n  import m", CONDITIONAL),
        ("if __name__ == '__main__':\n  pass\nelse:\n  import m", CONDITIONAL),
        ("try:\n  import fast\nexcept ImportError:\n  import m", CONDITIONAL),
        ("try:\n  import m\nexcept ImportError:\n  m = None", OPTIONAL),
        ("try:\n  import m\nexcept (OSError, ImportError), e:\n  pass", OPTIONAL),
        ("try:\n  import m\nexcept:\n  pass", OPTIONAL),
        ("with suppress(ImportError):\n  import m", OPTIONAL),
        ("if TYPE_CHECKING:\n  import m", OPTIONAL),
        ("if sys.platform == 'win32':\n  import m", OPTIONAL),
        ("if a:\n  pass\nelif is_m_available():\n  import m", OPTIONAL),
    ],
)
def test_how_much_an_import_is_needed(text, need):
    assert needs(text)["m"] is need


def test_an_attribute_is_required_wherever_it_is_read_without_a_condition():
    found = needs("""
        import tf
        def model():
            tf.contrib.layers()
            if deep:
                tf.deep()
            return tf.new() if hasattr(tf, "new") else tf.old()
        """)
    assert [found[f"tf.{name}"] for name in ("contrib.layers", "deep", "new", "old")] == [*Need, OPTIONAL]


def test_other_things_with_a_modules_name_are_not_taken_for_it():
    assert set(
        needs("""
        import a, b, c, d
        '''import in_a_string'''
        def f(a, *, other=None):
            for b in other:
                b.one, a.two
            call(d=1).d.three
        c.mine = 1
        c.mine.four
        """)
    ) == {"a", "b", "c", "d"}


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ('print "hello"', (2, 7)),
        ("print >>sys.stderr, x", (2, 7)),
        ("try:\n  pass\nexcept IOError, e:\n  pass", (2, 7)),
        ("raise ValueError, 'x'", (2, 7)),
        ('print("a"), b\nprint ("a") % b', None),
        ("try:\n  pass\nexcept (A, B) as e:\n  type(e).x = 1", None),
        ("def f(a: int): pass", (3, 0)),
        ("x = f'{y}'", (3, 6)),
        ("x = f'{y}'\nif (z := 1): pass", (3, 8)),
        ("match x:\n  case 1: pass", (3, 10)),
    ],
)
def test_syntax_limits_the_python(text, version):
    sign = script(text).sign
    assert (sign and sign.version) == version


def test_python_2_code_has_its_imports_read():
    assert "np.zeros" in needs("import np\nprint 'a', np.zeros(3L)\nexec 'x'\nprint `1`")


def test_deep_nesting_is_no_error():
    assert "m.x" in needs("import m\ny = m.x" + " + 1" * 5000)


PIECES = [
    "import ",
    "from ",
    "a",
    "b",
    ".",
    " as ",
    "\n",
    "  ",
    "try:",
    "except",
    ":",
    "if ",
    "def ",
    "(",
    ")",
    ",",
]


@given(joined([*PIECES, "*", "=", "elif ", "with ", "lambda ", "class ", "#", "'", " and "], 25) | st.text())
def test_any_text_is_scanned_and_keeps_the_import_before_it(text):
    found = scan(b"import first\nx = 1\ny = 2\n" + text.encode(errors="replace"), str)
    assert found.uses[0].name == "first"
