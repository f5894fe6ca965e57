"""From a public corpus's archive to a directory that `midsag train` takes."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import pooch
import requests

from midsag.config.corpus import CONFIG_NAME
from midsag.core.atomic_directory import stage_directory
from midsag.core.errors import MidsagError
from midsag.core.files import require_file
from midsag.core.progress import announce_step, show_progress
from midsag.corpus.labels import read_spoken_phones
from midsag.corpus.recordings import Recording, list_recordings
from midsag.download.archive import unpack_archive
from midsag.download.catalogue import Archive, PublicCorpus
from midsag.download.spire import convert_utterance

_NOTICES = "notices"
_NOTICE_FILE = re.compile(r"(readme|licen[cs]e|copying)[\w.-]{0,40}", re.IGNORECASE)
_TIMEOUT_S = 30  # seconds without a byte from the server


def install_corpus(corpus: PublicCorpus, directory: Path) -> int:
    """Returns the number of recordings."""
    for archive in corpus.archives:
        if isinstance(archive.source, Path):
            require_file(archive.source)
    with stage_directory(directory) as staged:
        for archive in corpus.archives:
            path = _fetch_archive(archive, staged.parent / "archive")
            unpack_archive(path, str(archive.source), archive.max_bytes, partial(_get_target_path, corpus, staged))
        for path in show_progress(sorted(staged.glob("*/*.pt")), "Converting"):
            convert_utterance(path)
        speaker_directories = [path for path in staged.iterdir() if path.is_dir() and path.name != _NOTICES]
        recording_count = sum(_prepare_speaker(corpus, path) for path in speaker_directories or [staged])
        if not recording_count:
            raise MidsagError(
                f"{corpus.archives[0].source}: contains none of this corpus's recordings. Check the corpus's name."
            )
        (staged / "TERMS.md").write_text(f"{corpus.terms}\n\nChanges by midsag: {corpus.changes}\n", "utf-8")
    return recording_count


def _prepare_speaker(corpus: PublicCorpus, directory: Path) -> int:
    recordings = [recording for recording in list_recordings(directory) if recording.audio and recording.coils]
    if corpus.repeats:
        _number_texts(recordings)
    (directory / CONFIG_NAME).write_text(corpus.config, "utf-8")
    return len(recordings)


def _fetch_archive(archive: Archive, target: Path) -> Path:
    """Return the path of the archive, after verifying its hash."""
    path = archive.source if isinstance(archive.source, Path) else _download_archive(archive.source, target)
    if archive.sha256 and (digest := pooch.file_hash(str(path))) != archive.sha256.lower():
        raise MidsagError(
            f"{archive.source}: is damaged or another version, as its SHA-256 is not {archive.sha256}. "
            f"Get it again or, if you trust this copy, add --sha256 {digest}"
        )
    return path


def _download_archive(url: str, target: Path) -> Path:
    announce_step(f"Downloading {url}")
    try:
        pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT_S, chunk_size=65_536)(url, str(target), None)
    except (requests.RequestException, ValueError) as error:
        if isinstance(error, requests.HTTPError) and error.response is not None:
            cause = f"the server answers {error.response.status_code}"
        else:
            cause = "it is not an http or https address" if isinstance(error, ValueError) else "the connection failed"
        raise MidsagError(
            f"{url}: cannot be downloaded, as {cause}. Try again, give a mirror with --url, or a copy with --from."
        ) from error
    return target


def _get_target_path(corpus: PublicCorpus, directory: Path, member: str) -> Path | None:
    name = member.rpartition("/")[2]
    if match := re.search(rf"(^|/){corpus.members}\Z", member):
        return directory / match.groupdict().get("speaker", "") / name
    if _NOTICE_FILE.fullmatch(name):
        return directory / _NOTICES / re.sub(r"[^\w.-]", "_", member)[-100:]
    return None


def _number_texts(recordings: list[Recording]) -> None:
    """Repeats must stay on one side of a split, or the held-out error is optimistically biased."""
    numbers: dict[object, int] = defaultdict(lambda: len(numbers) + 1)
    for recording in recordings:
        try:
            text = (recording.labels and read_spoken_phones(recording.labels)) or recording.stem
        except MidsagError:  # `train` reports the label file
            text = recording.stem
        for path in filter(None, (recording.audio, recording.coils, recording.labels)):
            path.rename(path.with_stem(f"{recording.stem}-text{numbers[text]:04}"))
