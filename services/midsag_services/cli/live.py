"""`midsag demo` and `midsag run`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from midsag.core.errors import MidsagError
from midsag.core.operating_system import CAMERA_PERMISSION_TIMEOUT_S, release_free_memory
from midsag.models.shipped import BASE_NAME
from midsag.transport.address import BusAddress
from midsag.wire.topology import LIVE_COIL_PREFIXES, SENSORS, SERVICES
from midsag_services.cli.arguments import Commands, add_audio_channel, add_bus, add_command, add_model, add_wait
from midsag_services.cli.service import add_coil_config, add_viewer_options, parse_delay, run_service

if TYPE_CHECKING:
    from midsag.models.card import ModelCard
    from midsag_services.launcher.supervisor import Supervisor

_SECONDS_TO_DRAIN = 0.5


def register_command(commands: Commands) -> None:
    _add_shared_options(
        add_command(commands, "demo", run_demo, "show a synthetic speaker; needs no device", endless=True)
    )
    parser = add_command(commands, "run", run_command, "show a speaker's tongue, live or from files", endless=True)
    add_model(parser, nargs="?", default=BASE_NAME, help="a model file (default: %(default)s, which comes with midsag)")
    parser.add_argument("--audio", metavar="DEVICE|FILE", help="default: the system's microphone")
    add_audio_channel(parser)
    parser.add_argument(
        "--video", metavar="DEVICE|FILE", help="default: the first camera, for a model that reads or learns a face"
    )
    parser.add_argument(
        "--coils",
        metavar="SOURCE",
        help="measured coils, to show and for a model that reads lips: FILE, lsl:NAME, ndi://HOST or carstens://HOST",
    )
    add_coil_config(parser)
    parser.add_argument("--coil-delay", type=parse_delay, default=0, metavar="MS", help="the articulograph's own delay")
    parser.add_argument("--loop", action="store_true", help="repeat the files")
    _add_shared_options(parser)


def _add_shared_options(parser: ArgumentParser) -> None:
    add_viewer_options(parser)
    add_bus(parser)
    add_wait(parser)
    parser.add_argument("--record", type=Path, metavar="FOLDER", help="record the run into this folder")
    parser.add_argument("--lossless", action="store_true", help="record video exactly, at 1.4 GB a minute")
    parser.add_argument("--lsl", action="store_true", help="publish estimates and markers to Lab Streaming Layer")
    parser.add_argument("--browser-capture", action="store_true", help="take the microphone and camera in the page")
    parser.add_argument(
        "--single-process", action="store_true", help="run all services in one process, with less CPU and memory"
    )
    parser.add_argument("--no-browser", action="store_true", help="do not open the page")
    parser.add_argument("--seconds", type=float, metavar="S", help="stop after this long")


def run_demo(arguments: Namespace) -> None:
    from midsag_services.cli import demo_files

    vars(arguments).update(model=demo_files.MODEL, loop=True, audio_channel=None, coil_config=None, coil_delay=0)
    _launch_rig(arguments, ("audio", "video"), {} if arguments.browser_capture else demo_files.SOURCES)


def run_command(arguments: Namespace) -> None:
    from midsag.stages.trial import validate_model
    from midsag_services.runner.live_model import LiveModel

    live = LiveModel.read_file(arguments.model)
    validate_model(live.model, str(arguments.model))
    card = live.model.card
    if not arguments.single_process:  # whose services share this instance
        del live
        release_free_memory()
    if card.learns_face and not (arguments.audio or arguments.video or arguments.coils or arguments.audio_channel):
        arguments.browser_capture = arguments.browser_capture or not _has_microphone()
    sources = _choose_sources(arguments, card)
    if arguments.audio_channel and "capture-audio" not in sources:
        raise MidsagError("--audio-channel chooses a microphone's input, and this run opens none. Leave it out.")
    if arguments.coil_config and not arguments.coils:
        raise MidsagError("--coil-config describes the sensors of --coils, and this run has none. Pass both.")
    browser_sources = ("audio", "video") if arguments.browser_capture else ()
    sensors = tuple(
        sensor
        for sensor in card.usable_sensors
        if SENSORS[sensor].capture_service in sources or SENSORS[sensor].source in browser_sources
    )
    if not set(sensors) & set(card.inputs):
        option = f"--{SENSORS[card.inputs[0]].source}"
        raise MidsagError(f"{arguments.model}: reads {' and '.join(card.inputs)}, and has none. Pass {option}.")
    if card.synthetic:
        print("This model is of a synthetic speaker: it cannot show a real person's tongue.")
    if card.model_labelled:
        print("This model shows a typical articulation of what it hears, in a typical mouth.")
    if set(card.inputs) - set(sensors):
        print(f"The model reads {' and '.join(card.inputs)}; going on with {sensors[0]} alone.")
    camera_is_optional = card.learns_face and not arguments.video
    _launch_rig(arguments, sensors, sources, optional=["capture-video"] * camera_is_optional)


def _has_microphone() -> bool:
    from midsag.audio.microphone import list_microphones

    try:
        problem = "" if list_microphones() else "No microphone was found."
    except MidsagError as error:
        problem = str(error)
    if problem:
        print(f"{problem} The page will offer the browser's microphone and camera.")
    return not problem


def _choose_sources(arguments: Namespace, card: "ModelCard") -> dict[str, str]:
    """A device opens by default only if no file is given, since a file and a live speaker cannot be aligned."""
    from midsag.audio.reader import has_sound_track
    from midsag_services.runner.options import is_file_source

    audio, video = arguments.audio, arguments.video
    if arguments.browser_capture:
        if audio or video or arguments.coils:
            raise MidsagError("With --browser-capture the page is the source. Leave out --audio, --video and --coils.")
        return {}
    coils_from_file = arguments.coils and not arguments.coils.startswith(LIVE_COIL_PREFIXES)
    if not (is_file_source(audio) or is_file_source(video) or coils_from_file):
        audio, video = audio or "default", video or "0"
    elif audio is None and is_file_source(video) and has_sound_track(Path(video)):
        audio = video
    required = {SENSORS[sensor].source for sensor in card.usable_sensors}
    sources = {
        "capture-audio": audio if "audio" in required else None,
        "capture-video": video if "video" in required else None,
        "capture-coils": arguments.coils,
    }
    return {name: source for name, source in sources.items() if source}


def _request_camera_permission(source: str) -> None:
    """On macOS, OpenCV must request it from the main thread. The service waits for the answer, and reports errors."""
    from midsag_services.runner.options import is_file_source

    if CAMERA_PERMISSION_TIMEOUT_S and not is_file_source(source):
        from midsag.video.camera import Camera

        with suppress(MidsagError), Camera(source, timeout_s=0):
            pass


def _create_supervisor(
    is_single_process: bool, services: dict[str, list[str]], bus: BusAddress, optional: Collection[str]
) -> "Supervisor":
    if is_single_process:
        from midsag_services.launcher.threads import ThreadSupervisor

        return ThreadSupervisor(run_service, services, bus, optional)
    from midsag_services.launcher.processes import ProcessSupervisor

    return ProcessSupervisor(services, bus, optional)


def _launch_rig(
    arguments: Namespace, sensors: tuple[str, ...], sources: dict[str, str], optional: Collection[str] = ()
) -> None:
    import threading
    import webbrowser

    from midsag_services.security.access import Access

    page = Access.create_for_listener(arguments.host, arguments.allow_host).format_link(arguments.port)
    address = BusAddress.parse(arguments.bus)
    bus, model = f"--bus={address}", f"--model={arguments.model}"
    modalities = {SENSORS[sensor].modality for sensor in sensors}
    services = {name: [bus, model] for name, service in SERVICES.items() if service.modality in modalities}
    services["fusion"] = [bus, model, f"--wait={arguments.wait}"]
    services["trainer"] = [bus, model]
    services["viewer"] = [bus, model, f"--host={arguments.host}", f"--port={arguments.port}"]
    services["viewer"] += [f"--allow-host={name}" for name in arguments.allow_host]
    services["viewer"] += [f"--audio-delay={arguments.audio_delay}", f"--video-delay={arguments.video_delay}"]
    services["viewer"] += [f"--output={arguments.record}"] * bool(arguments.record)
    viewer_paths = {name: getattr(arguments, name) for name in ("prompts", "exercises", "learners")}
    services["viewer"] += [f"--{name}={path}" for name, path in viewer_paths.items() if path]
    if arguments.record or arguments.prompts:
        services["recorder"] = [bus, *[f"--output={arguments.record}"] * bool(arguments.record)]
        services["recorder"] += ["--compress=never"] * arguments.lossless
    if arguments.lsl:
        services["lsl"] = [bus]
    playback = [f"--wait-for={','.join([*services, *sources])}", *["--loop"] * arguments.loop]
    delays = {
        "capture-audio": arguments.audio_delay,
        "capture-video": arguments.video_delay,
        "capture-coils": arguments.coil_delay,
    }
    for name, source in sources.items():
        services[name] = [bus, f"--source={source}", f"--delay={delays[name]}", *playback]
    if arguments.coil_config:
        services["capture-coils"].append(f"--coil-config={arguments.coil_config}")
    if arguments.audio_channel:
        services["capture-audio"].append(f"--audio-channel={arguments.audio_channel}")

    if arguments.single_process and "capture-video" in sources:
        _request_camera_permission(sources["capture-video"])
    with _create_supervisor(arguments.single_process, {"bus": [bus]} | services, address, optional) as rig:
        rig.start_services()
        print(f"midsag is running at {page} (Ctrl-C stops it)", flush=True)
        if not arguments.no_browser:
            threading.Thread(target=webbrowser.open, args=(page,), daemon=True).start()
        if arguments.seconds is not None:
            rig.supervise_services(seconds=arguments.seconds)
            return
        rig.supervise_services(lambda: bool(sources) and rig.finished >= sources.keys())
        rig.supervise_services(seconds=arguments.wait / 1000 + _SECONDS_TO_DRAIN)
        print("The recording has ended. Pass --loop to repeat it.")
