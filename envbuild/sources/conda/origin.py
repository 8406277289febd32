"""Keep a later channel's namesake from taking the place of a package in one of the user's own channels.

conda's solver turns to a later channel if an earlier one has no version that fits. Public channels rely on
that, since they build the same projects. But a private package's name may be a stranger's elsewhere.
"""

from collections.abc import Sequence

from envbuild.errors import InputError
from envbuild.sources.conda.channels import ChannelIndexes
from envbuild.sources.conda.microarch import Records
from envbuild.sources.conda.request import CondaRequest
from envbuild.sources.conda.spec import parse_conda


def refuse_namesakes(
    request: CondaRequest, specs: Sequence[str], records: Records, channels: ChannelIndexes
) -> None:
    """Raise InputError if a package is from a later channel than a private one that has its own of it."""

    def files(channel: str, name: str) -> set[tuple[str, bytes | None]]:
        return {
            (one.file_name, one.sha256 or one.md5) for one in channels.files(request.platform, name, channel)
        }

    # A spec that names a channel, or a listed hash, says which package is meant.
    settled = {line.name for line in map(parse_conda, specs) if line.channel}
    settled |= {one.name for one in request.listed}
    for record in records:
        name, taken_from = record.name.normalized, channels.name_of(record)
        if name in settled or taken_from not in request.channels:
            continue
        for earlier in request.channels[: request.channels.index(taken_from)]:
            own = files(earlier, name) if earlier in request.private_channels else None
            # A channel that only mirrors the later one has no package of its own.
            if own and not own <= files(taken_from, name):
                raise InputError(
                    f"the channel '{earlier}' has its own {name}, but no version of it fits, "
                    f"and {name} {record.version} of '{taken_from}' may be another project",
                    f"Ask for a version that '{earlier}' has, or list {taken_from}::{name} under 'conda'.",
                )
