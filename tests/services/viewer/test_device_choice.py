"""Choosing among a browser's devices, and devices that stop delivering."""

import pytest
from playwright.sync_api import expect

from browser import open_checked_page, start_chromium
from midsag_services.cli.demo_files import MODEL
from rigs import TIMEOUT_S, Launch

RECORD_DEVICES = """
window.tracks = [];
const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (constraints) => {
  const stream = await getUserMedia(constraints);
  tracks.push(...stream.getTracks());
  return stream;
};
window.AudioContext = class extends AudioContext { constructor() { super(); window.context = this; } };
"""
OPEN_LABELS = "tracks.filter((track) => track.readyState === 'live').map((track) => track.label)"


@pytest.fixture(scope="module")
def page():
    with (
        Launch("service", "bus") as bus,
        Launch("service", "viewer", f"--model={MODEL}", ports=bus.ports) as viewer,
        start_chromium("--use-fake-device-for-media-stream=device-count=2") as chromium,
        open_checked_page(chromium, permissions=["microphone", "camera"]) as page,
    ):
        listener = viewer.create_listener()
        listener.wait_until(lambda: "viewer" in listener.services)
        expect.set_options(timeout=TIMEOUT_S * 1000)
        page.add_init_script(RECORD_DEVICES)
        page.goto(viewer.url)
        page.click("#capture-button")
        page.wait_for_selector("[data-capture=on]")
        yield page


def test_the_choice_applies_at_once_and_after_a_reload(page, tmp_path):
    labels = {"audioinput": "Fake Audio Input 2", "videoinput": "fake_device_1"}
    for kind, label in labels.items():
        page.select_option(f"select[name={kind}]", label=label)
        page.wait_for_function(f"(label) => {OPEN_LABELS}.includes(label)", arg=label)
        page.wait_for_selector("[data-capture=on]")
    page.reload()
    page.wait_for_selector("[data-capture=on]")
    assert page.evaluate(OPEN_LABELS) == list(labels.values())
    page.screenshot(path=tmp_path / "picker.png")

    page.evaluate("localStorage['midsag.audioinput'] = 'unplugged'")
    page.reload()
    expect(page.locator("[data-capture=on] .trouble")).to_contain_text("chosen earlier is missing")


def test_the_state_follows_the_data_of_each_device(page):
    page.evaluate("context.suspend()")
    expect(page.locator("[data-capture=stalled]")).to_contain_text("microphone delivers no sound")
    page.evaluate("context.resume()")
    page.wait_for_selector("[data-capture=on]")

    page.evaluate("document.querySelector('.capture video').pause()")
    expect(page.locator("[data-capture=on]")).to_contain_text("camera delivers no pictures")
    page.evaluate("document.querySelector('.capture video').play()")
    expect(page.locator("[data-capture=on]")).not_to_contain_text("delivers no")
