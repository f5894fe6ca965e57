"""Every topic, with its type and its drop policy."""

from typing import NamedTuple

from midsag.core.errors import MidsagError
from midsag.core.timebase import MILLISECOND, SECOND
from midsag.wire import messages


class Topic(NamedTuple):
    type: type[messages.Message]
    max_age: int  # a consumer drops what is older than this, so that it never works through a backlog


TOPICS = {
    "audio.pcm": Topic(messages.Audio, SECOND),
    "video.frame": Topic(messages.VideoFrame, 400 * MILLISECOND),
    "coils.measured": Topic(messages.Coils, SECOND),
    "features.audio": Topic(messages.Features, SECOND),
    "features.face": Topic(messages.Features, SECOND),
    "face.view": Topic(messages.FaceView, 500 * MILLISECOND),
    "estimate.audio": Topic(messages.Estimate, SECOND),
    "estimate.face": Topic(messages.Estimate, SECOND),
    "estimate.fused": Topic(messages.Estimate, SECOND),
    "marker": Topic(messages.Marker, 10 * SECOND),
    "command.request": Topic(messages.Command, 10 * SECOND),
    "command.ack": Topic(messages.Acknowledgement, 10 * SECOND),
    "clock.deadline": Topic(messages.Deadline, SECOND),
    "bus.roster": Topic(messages.Roster, 5 * SECOND),
}


def require_topic(start: str) -> None:
    """`start` must be a topic, or the start of some."""
    if not any(topic.startswith(start) for topic in TOPICS):
        raise MidsagError(f"There is no topic {start:.40}. Choose from {', '.join(TOPICS)}.")
