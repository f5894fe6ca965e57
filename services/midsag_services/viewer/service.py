"""Serves the pages, and notifies them of each model change at its tick."""

import os

from aiohttp import web

from midsag.core.timebase import MILLISECOND, SECOND
from midsag_services.runner import model_switch
from midsag_services.runner.options import ServiceOptions
from midsag_services.security.access import PUBLISHED_PORT
from midsag_services.viewer import calibration, capture, learners, practice, prompter, review
from midsag_services.viewer.viewer import Viewer

_POLL = 10 * MILLISECOND
_IDLE_TOPICS = ("estimate.fused", *model_switch.TOPICS)  # the rest is only for drawing


def main(options: ServiceOptions) -> None:
    live = options.read_model()
    model = live.model

    def add_routes(app: web.Application) -> None:
        for page in (prompter, capture, calibration):
            page.add_routes(app, options)
        for page in (practice, learners, review):
            page.add_routes(app, options, lambda: model)

    topics = [*options.choose_streams(Viewer.inputs), *model_switch.TOPICS]
    names = options.own.get("allow_host", ())
    with (
        Viewer(model.card, model.anatomy, options.host, options.port, names, add_routes) as viewer,
        options.create_client(_IDLE_TOPICS) as client,
    ):
        if published_port := os.environ.get(PUBLISHED_PORT):
            print(f"Open {viewer.access.format_link(int(published_port))}", flush=True)
        follower = model_switch.ModelSwitcher(client, options, live, lambda loaded: loaded)
        change, watched = None, False
        while True:
            if watched != viewer.has_browsers:
                watched = not watched
                client.set_topics(topics if watched else _IDLE_TOPICS)
            if message := client.receive_message(
                client.clock.read_time() + (_POLL if follower.is_busy or change else SECOND)
            ):
                follower.handle_message(message)
                viewer.process(message)
            change = follower.poll_change() or change
            if change and client.clock.read_time() >= change.switch_time:
                model, change = change.prepared, None
                viewer.show_model(model.card, model.anatomy)
