"""A decoder that knows each stream by name, so that one pass finds a frame's type and owner."""

from collections.abc import Mapping
from typing import Any, Union

import msgspec


def stream_decoder(
    tag_field: str, streams: Mapping[str, tuple[Any, Any]]
) -> msgspec.json.Decoder[Any]:
    """`streams` maps a name to (frame type, owner). A decoded frame has the `owner` attribute."""
    frames = tuple(
        msgspec.defstruct(
            base.__name__,
            [],
            bases=(base,),
            tag_field=tag_field,
            tag=name,
            namespace={"owner": owner},
        )
        for name, (base, owner) in streams.items()
    )
    # Not strict, because venues send numbers as strings.
    return msgspec.json.Decoder(Union[frames], strict=False)  # noqa: UP007
