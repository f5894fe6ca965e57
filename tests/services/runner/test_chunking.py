"""Sensors end their blocks where the stages ask, and the viewer listens only for a page."""

import asyncio

import aiohttp

from midsag.audio.front_ends import LspFrontEnd
from midsag.core.timebase import MILLISECOND, SECOND, TICK
from rigs import TIMEOUT_S, launch  # noqa: F401

# ruff: noqa: F811


def test_sound_comes_once_a_tick_just_after_the_last_sample_that_its_estimate_needs(launch):
    listener = launch("demo", "--audio-delay=7").create_listener("audio.pcm")
    needed = LspFrontEnd().reach[1] * SECOND // 16_000

    def has_requested_cuts():
        ends = [block.time + block.duration - needed for block in listener.get_messages("audio.pcm")[-10:]]
        return len(ends) == 10 and all(end % TICK < MILLISECOND for end in ends)

    listener.wait_until(has_requested_cuts)


def test_a_page_that_comes_back_is_served_again_and_nothing_counts_as_lost(launch):
    demo = launch("demo")
    listener = demo.create_listener("estimate.fused")
    listener.wait_for_inputs("audio", "video")

    async def watch_until_a_face():
        async with aiohttp.ClientSession() as session, session.ws_connect(f"{demo.url}live") as page:
            while "face" not in await page.receive_json():
                await page.send_str("")

    for _ in range(2):
        asyncio.run(asyncio.wait_for(watch_until_a_face(), TIMEOUT_S))
        listener.wait_for_roster()
    assert listener.services["viewer"].lost == 0
