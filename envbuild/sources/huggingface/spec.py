"""The name of a repository on the Hugging Face Hub, as people write or paste it."""

import re
from typing import Annotated

from envbuild.base.parsing.fields import invalid, text_rule

_SITE = re.compile(r"^((https?://)?(www\.)?(huggingface|hf)\.co/|hf://(models/)?)")
_PART = r"\w([\w.-]{0,94}\w)?"


def _repository(value: str) -> str:
    name = _SITE.sub("", value.strip()).removesuffix("/")
    # The value is never echoed: an address may hold a token.
    if re.search(r"^[^:]*@|/(tree|blob|resolve|commit)/", name):
        raise invalid(
            "'huggingface' has more than a repository's name",
            "Write OWNER/NAME, and give the rest under 'revision' and 'include'.",
        )
    if not re.fullmatch(rf"(datasets/)?({_PART}/)?{_PART}", name, re.ASCII) or re.search(r"--|\.\.", name):
        raise invalid(
            "'huggingface' is not the name of a repository",
            "Write OWNER/NAME, or datasets/OWNER/NAME. For another server, set HF_ENDPOINT.",
        )
    return name


Repository = Annotated[str, text_rule(_repository)]
