"""Choosing among a recording's topics and streams. A name is `TOPIC[@STREAM]`."""

from collections.abc import Collection, Iterable

from midsag.core.errors import MidsagError
from midsag.wire.topics import require_topic


def get_topic(name: str) -> str:
    return name.partition("@")[0]


def expand_patterns(patterns: Iterable[str]) -> list[str]:
    """A pattern is a topic, or the start of some. Without `@STREAM` it means every stream, and with `@` the unnamed."""
    patterns = [pattern if "@" in pattern else f"{pattern}@*" for pattern in patterns]
    for start in map(get_topic, patterns):
        require_topic(start)
    return patterns


def select_names(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    requested = [pattern.partition("@") for pattern in expand_patterns(patterns)]
    return [
        name
        for name in names
        if any(
            get_topic(name).startswith(start) and stream in ("*", name.partition("@")[2])
            for start, _, stream in requested
        )
    ]


def select_one_stream(names: Collection[str], topic: str) -> str | None:
    """The topic's unnamed stream, or else its only one."""
    matches = [topic] if topic in names else [name for name in names if get_topic(name) == topic]
    if len(matches) > 1:
        raise MidsagError(f"The recording has {' and '.join(matches)}. Choose one with --topics.")
    return matches[0] if matches else None
