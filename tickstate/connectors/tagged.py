"""A decoder that knows each stream by name, so that one pass finds a frame's type and owner."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Union

import msgspec

from tickstate.connectors.protocol import Frame

# A venue's time. The bound keeps it within 64 bits as nanoseconds.
Milliseconds = Annotated[int, msgspec.Meta(ge=0, le=2**43)]
# What msgspec raises for a frame that does not fit.
UNREADABLE = (ValueError, RecursionError)


def tagged_frame(base: type[msgspec.Struct], tag_field: str, name: str, owner: object) -> type:
    """The type of one stream's frames. A decoded frame has the `owner` attribute."""
    return msgspec.defstruct(
        base.__name__, [], bases=(base,), tag_field=tag_field, tag=name, namespace={"owner": owner}
    )


def frame_decoder(frames: Sequence[type]) -> Callable[[Frame], Any]:
    """Give it two types or more, or none: msgspec does not insist on a lone type's tag."""
    if not frames:
        return _refuse
    # Not strict, because venues send numbers as strings.
    return msgspec.json.Decoder(Union[tuple(frames)], strict=False).decode  # noqa: UP007


def _refuse(frame: Frame) -> None:
    raise ValueError("no stream is followed")
