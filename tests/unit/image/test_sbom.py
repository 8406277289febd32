import json

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from envbuild.image.sbom import _licences


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        (["mit", "MIT"], [{"license": {"id": "MIT"}}]),
        (["GPL-2.0+"], [{"license": {"id": "GPL-2.0+"}}]),
        (["Apache-2.0+"], [{"expression": "Apache-2.0+"}]),
        (["LicenseRef-own"], [{"expression": "LicenseRef-own"}]),
        (["MIT or Zlib"], [{"expression": "MIT OR Zlib"}]),
        (["MIT OR Zlib", "ISC"], [{"license": {"id": "ISC"}}, {"license": {"name": "MIT OR Zlib"}}]),
        (["GPL-2+"], [{"license": {"name": "GPL-2+"}}]),
        (["BSD (see 'COPYING') or"], [{"license": {"name": "BSD (see 'COPYING') or"}}]),
    ],
)
def test_a_licence_is_an_id_an_expression_or_a_name_as_the_schema_allows(declared, expected):
    assert _licences(declared) == expected
    component = {"type": "library", "name": "a", "licenses": expected}
    document = {"bomFormat": "CycloneDX", "specVersion": "1.6", "components": [component]}
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(json.dumps(document)) is None
