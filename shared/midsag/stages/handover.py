"""Changing from one stage to another at a tick, with no row lost or sent twice."""

from collections.abc import Iterable

from msgspec.structs import replace

from midsag.core.timebase import MILLISECOND, SECOND, TICK
from midsag.stages.idle import Idle
from midsag.stages.stage import Stage
from midsag.wire.messages import Deadline, Estimate, Features, Message

_WARM_UP = 200 * MILLISECOND  # how much of a sensor's past the new stage gets
_DRAIN_TIMEOUT = 400 * MILLISECOND  # for the old stage's last rows, where its input has a gap


class Handover(Stage):
    """`old` gives the rows before `switch_time`, and `new` the rest. Downstream, a new recording starts."""

    def __init__(self, old: Stage, new: Stage, switch_time: int) -> None:
        self._old, self.new, self.switch_time, self.cut = old, new, switch_time, new.cut
        self.inputs = tuple({*old.inputs, *new.inputs})
        self.done = isinstance(old, Idle)  # the old stage has sent its last row
        self._held: list[Message] = []

    def process(self, message: Message) -> list[Message]:
        if isinstance(message, Features | Estimate):
            earlier, later = (
                _select_rows_before([message], self.switch_time),
                _select_rows_from([message], self.switch_time),
            )
        else:
            earlier = [message]
            later = [message] * (message.time >= self.switch_time - (0 if isinstance(message, Deadline) else _WARM_UP))
        outputs = []
        if not self.done:
            outputs = _run_stage(self._old, earlier)
            self.done = message.time > self.switch_time + _DRAIN_TIMEOUT or any(
                isinstance(output, Features | Estimate) and _get_stop_time(output) >= self.switch_time
                for output in outputs
            )
        self._held += _select_rows_from(_run_stage(self.new, later), self.switch_time)
        outputs, self.cut = _select_rows_before(outputs, self.switch_time), self.new.cut
        if self.done:
            outputs, self._held = outputs + self._held, []
        return outputs


def _run_stage(stage: Stage, messages: Iterable[Message]) -> list[Message]:
    return [output for message in messages if message.topic in stage.inputs for output in stage.process(message)]


def _get_step(rows: Features | Estimate) -> int:
    return SECOND // rows.rate if isinstance(rows, Features) else TICK


def _get_stop_time(rows: Features | Estimate) -> int:
    return rows.time + len(rows.values if isinstance(rows, Features) else rows.mean) * _get_step(rows)


def _slice_message(rows: Features | Estimate, start: int, stop: int) -> Message:
    kept = slice((start - rows.time) // _get_step(rows), (stop - rows.time) // _get_step(rows))
    if isinstance(rows, Features):
        return replace(rows, time=start, values=rows.values[kept])
    return replace(rows, time=start, mean=rows.mean[kept], sd=rows.sd[kept])


def _select_rows_before(messages: Iterable[Message], switch_time: int) -> list[Message]:
    return [
        replace(
            _slice_message(message, message.time, switch_time),
            end=switch_time if isinstance(message, Features) else None,
        )
        if isinstance(message, Features | Estimate) and _get_stop_time(message) >= switch_time
        else message
        for message in messages
        if message.time < switch_time
    ]


def _select_rows_from(messages: Iterable[Message], switch_time: int) -> list[Message]:
    cut = (
        _slice_message(message, switch_time, _get_stop_time(message))
        if isinstance(message, Features | Estimate) and message.time < switch_time < _get_stop_time(message)
        else message
        for message in messages
    )
    return [message for message in cut if message.time >= switch_time]
