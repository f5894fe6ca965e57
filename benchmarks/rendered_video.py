"""The whole video path on a real tongue, with a face rendered from the speaker's real lip coils."""

from pathlib import Path

import numpy as np

from midsag.audio.front_ends import LspFrontEnd
from midsag.core.progress import show_progress
from midsag.core.timebase import SECOND
from midsag.corpus.coil_files import read_coils
from midsag.corpus.corpus import Corpus
from midsag.dataset.loading import load_dataset
from midsag.synth.face import render_video
from midsag.training.settings import Settings
from protocol import cross_validate, make_parser, report_result
from stem_e2va import link_corpus

SIZE = (384, 288)


def render_missing_videos(corpus: Corpus) -> None:
    tracks = [read_coils(recording.coils, corpus.config.coils) for recording in corpus.recordings if recording.coils]
    # One resting posture for all clips, or each clip's own mean would be taken out of its face.
    rest = np.concatenate([track.values for track in tracks]).mean(axis=0)
    for seed, (recording, track) in enumerate(zip(show_progress(corpus.recordings, "Rendering"), tracks, strict=True)):
        if not recording.video:
            video = corpus.directory / f"{recording.stem}.mp4"
            render_video(video, track.times / SECOND, track.values, track.channels, seed=seed, size=SIZE, rest=rest)


def measure_speaker(directory: Path) -> None:
    corpus = load_dataset(Corpus(directory), ("audio", "video", "lips"), LspFrontEnd(25))
    tracked = np.concatenate([utterance.mouths.tracked for utterance in corpus.utterances if utterance.mouths])
    print(f"{corpus.speaker:5} {tracked.sum()} of {len(tracked)} frames tracked")
    lips = cross_validate(corpus, Settings(("lips",), "rvm"))["face"]
    report_result(corpus.speaker, "lip coils", lips)
    both = cross_validate(corpus, Settings(("audio", "video"), "rvm", "early"))
    for label, stage in (("video", "face"), ("audio", "audio"), ("audio and video, early fusion", "fused")):
        report_result(corpus.speaker, label, both[stage])
    print(f"{corpus.speaker:5} r of video minus r of lip coils: {both['face'][1] - lips[1]:+.3f}")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--videos", type=Path, required=True, help="a directory that keeps the videos between runs")
    arguments = parser.parse_args()
    for speaker in arguments.speakers:
        directory = link_corpus(arguments.data, speaker, arguments.videos)
        render_missing_videos(Corpus(directory))
        measure_speaker(directory)


if __name__ == "__main__":
    main()
