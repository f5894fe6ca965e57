import os
import time

import numpy as np
import pytest

from midsag.core.errors import MidsagError
from midsag.core.timebase import MILLISECOND, SECOND, TICK
from midsag.wire.messages import Estimate, Marker
from midsag_services.capture_coils.lsl_source import find_coil_columns
from rigs import TIMEOUT_S, find_free_ports, launch, wait_until  # noqa: F401


@pytest.fixture(scope="module")
def pylsl(tmp_path_factory):
    """Discovery stays on loopback, and on ports of its own, here and in the services."""
    config, ports = tmp_path_factory.mktemp("lsl") / "lsl_api.cfg", find_free_ports(17)
    config.write_text(
        f"[ports]\nIPv6 = disable\nMulticastPort = {ports}\nBasePort = {ports + 1}\nPortRange = 16\n"
        "[multicast]\nResolveScope = machine\nListenAddress = 127.0.0.1\nMachineAddresses = {127.0.0.1}\n"
        "[lab]\nKnownPeers = {127.0.0.1}\n",
        "utf-8",
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LSLAPICFG", str(config))
        try:
            import pylsl
        except (ImportError, RuntimeError) as error:
            pytest.skip(f"pylsl cannot be loaded: {error}")
        yield pylsl


def create_stream_info(pylsl, labels, units=None, name="Bob's coils"):
    info = pylsl.StreamInfo(name, "MoCap", len(labels), 100, "double64", "")
    info.set_channel_labels(labels)
    if units:
        info.set_channel_units(units)
    return info


def test_estimates_and_markers_keep_their_names_and_capture_times(pylsl, launch):  # noqa: F811
    bus = launch("service", "bus")
    launch("service", "lsl", ports=bus.ports)
    listener = bus.create_listener(name="sender")
    listener.wait_until(lambda: "lsl" in listener.services)
    client, sent = listener.client, {}

    def send_estimate(channels):
        listener.receive_message()
        tick, mean = client.clock.read_time() // TICK - 5, np.full((2, len(channels)), len(sent), float)
        sent[len(sent)] = pylsl.local_clock() - (client.clock.read_time() - tick * TICK) / SECOND
        fields = {"channels": channels, "inputs": ("audio",), "mean": mean + np.array([[0], [0.5]]), "sd": mean * 0 + 2}
        client.publish_message(Estimate(topic="estimate.fused", stream="b", time=tick * TICK, **fields))

    for channels in (("TT_x", "TT_y"), ("TM_x", "TM_y", "UL_x", "UL_y")):  # as when another model is loaded
        query = f"name='midsag/estimate.fused@b' and channel_count={2 * len(channels)}"
        results = wait_until(lambda: send_estimate(channels) or pylsl.resolve_bypred(query, timeout=1), "estimates")  # noqa: B023
        inlet = pylsl.StreamInlet(results[0], recover=False)
        info = inlet.info(TIMEOUT_S)
        assert info.get_channel_labels() == [*channels, *(f"{channel}_sd" for channel in channels)]
        assert (set(info.get_channel_units()), info.nominal_srate()) == ({"millimeters"}, 25)
        inlet.open_stream(TIMEOUT_S)
        for _ in range(10):
            send_estimate(channels)
        errors = []
        for row, stamp in (inlet.pull_sample(TIMEOUT_S) for _ in range(6)):
            assert row == [row[0]] * len(channels) + [2] * len(channels)
            errors.append(stamp - sent[int(row[0])] - 0.04 * (row[0] % 1 > 0))
        assert np.median(np.abs(errors)) < 0.015

    markers = pylsl.StreamInlet(pylsl.resolve_byprop("name", "midsag/marker", timeout=TIMEOUT_S)[0], recover=False)
    markers.open_stream(TIMEOUT_S)
    next_step = pylsl.local_clock() - 2
    client.publish_message(
        Marker(time=client.clock.read_time() - 2 * SECOND, event="start", name="a-01", text="aʃa <b>")
    )
    assert markers.pull_sample(TIMEOUT_S) == (["start\ta-01\taʃa <b>"], pytest.approx(next_step, abs=0.2))


def test_coils_come_from_a_stream_that_starts_late_and_restarts(pylsl, launch):  # noqa: F811
    bus = launch("service", "bus")
    launch("service", "capture-coils", "--source", "lsl:Bob's coils", "--delay", 100, ports=bus.ports)
    listener = bus.create_listener("coils.measured")
    listener.wait_until(lambda: any("Waiting for an LSL" in service.problem for service in listener.services.values()))
    for _ in range(2):
        outlet = pylsl.StreamOutlet(
            create_stream_info(pylsl, ["ul_X", "UL_z", "UL_y", "LL_x"], ["cm", "cm", "meters", "mm"])
        )
        listener.messages.clear()
        deadline = time.monotonic() + TIMEOUT_S
        while len(listener.get_messages("coils.measured")) < 8:
            assert time.monotonic() < deadline, listener.services
            stamp, bus_time = pylsl.local_clock(), listener.client.clock.read_time()
            for corrupted in (stamp, stamp, stamp - 0.01, stamp + 1e6, np.nan):
                outlet.push_sample([1.5, 9, bus_time / SECOND, np.inf], corrupted)
            listener.receive_message()
        del outlet
        errors = []
        for coils in listener.get_messages("coils.measured"):
            assert coils.channels == ("UL_x", "UL_y", "LL_x")
            assert (coils.values[:, 0] == 15).all() and np.isnan(coils.values[:, 2]).all()
            errors += list(coils.values[:, 1] - (coils.time + coils.offsets) / MILLISECOND)
        assert np.median(errors) == pytest.approx(100, abs=15)
        listener.wait_for_roster()
        assert listener.services["capture-coils"].late > 0


@pytest.mark.parametrize(
    ("labels", "units", "cause"),
    [(["1", "2"], None, "TT_x"), (["TT_x", "tt_X"], None, "each once"), (["TT_x", "TT_y"], "volts", "volts")],
)
def test_a_stream_that_is_not_coils_is_refused(pylsl, labels, units, cause):
    with pytest.raises(MidsagError, match=cause):
        find_coil_columns(create_stream_info(pylsl, labels, units))


@pytest.mark.parametrize(
    ("service", "error", "remedy"),
    [(["lsl"], "ImportError", "pip install pylsl"), (["capture-coils", "--source=lsl:a"], "RuntimeError", "liblsl")],
)
def test_a_missing_library_is_named(tmp_path, launch, service, error, remedy):  # noqa: F811
    (tmp_path / "pylsl.py").write_text(f"raise {error}", "utf-8")
    started = launch("service", *service, env={"PYTHONPATH": os.fspath(tmp_path)})
    assert started.process.wait(TIMEOUT_S) == 1
    assert remedy in started.output and "Traceback" not in started.output
