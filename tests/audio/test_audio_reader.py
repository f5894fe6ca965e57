import numpy as np
import pytest
import soundfile

from midsag.audio.front_ends import LspFrontEnd
from midsag.audio.reader import measure_audio_duration, read_audio
from midsag.core.errors import MidsagError
from midsag.stages.acoustic import Acoustic
from midsag.stages.stage import route_messages

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 32_000)


@pytest.mark.parametrize("rate", [8000, 16_000, 22_050, 44_100, 48_000])
def test_a_burst_lands_on_its_tick_at_any_rate(tmp_path, rate):
    time = np.arange(2 * rate) / rate
    burst = np.sin(2 * np.pi * 500 * time) * np.exp(-(((time - 1) / 0.03) ** 2))
    soundfile.write(tmp_path / "a.wav", np.column_stack([burst, burst]), rate)
    rms = np.concatenate(
        [message.values for message in route_messages([Acoustic(LspFrontEnd())], read_audio(tmp_path / "a.wav"))]
    )[:, 16]
    assert len(rms) == 50
    assert rms.argmax() == 25
    assert rms[24] == pytest.approx(rms[26], rel=0.05)
    assert measure_audio_duration(tmp_path / "a.wav") == 2_000_000_000


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".aiff"])
@pytest.mark.parametrize("kept", [0, 0.0003, 0.5, 0.95])
def test_a_cut_file_is_refused(tmp_path, suffix, kept):
    path = tmp_path / f"a{suffix}"
    soundfile.write(path, NOISE, 16_000)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(MidsagError, match=path.name):
        list(read_audio(path))


def test_samples_that_are_not_numbers_are_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.r_[NOISE, np.nan], 16_000, subtype="FLOAT")
    with pytest.raises(MidsagError, match="finite"):
        list(read_audio(tmp_path / "a.wav"))


def test_a_real_videos_sound_track_is_as_long_as_its_picture(data):
    for video in (data / "grid/s1/bbaf2n.mp4", data / "grid/speakers/bbab8n.mpg"):
        assert measure_audio_duration(video) / 1e9 == pytest.approx(3, abs=0.06)


def read_samples(path, channel=None):
    return np.concatenate([block.samples for block in read_audio(path, channel=channel)])


def encode_shortened_sphere(samples):
    """Samples × channels of int16, in shorten's simplest coding."""

    def encode_rice(value, bits):
        return "0" * (value >> bits) + f"{1 << bits | value % (1 << bits):b}"

    count, channels = samples.shape
    bits = "".join(encode_rice(9, 2) + encode_rice(value, 9) for value in (5, channels, 256, 0, 0, 0))
    for block in samples.reshape(-1, 256, channels).transpose(0, 2, 1).reshape(-1, 256).tolist():
        bits += (
            encode_rice(0, 2)
            + encode_rice(13, 3)
            + "".join(encode_rice(2 * v if v >= 0 else -2 * v - 1, 14) for v in block)
        )
    bits += encode_rice(4, 2)
    bits += "0" * (-len(bits) % 32)
    header = (
        f"NIST_1A\n   1024\nchannel_count -i {channels}\nsample_count -i {count}\nsample_rate -i 8000\n"
        "sample_n_bytes -i 2\nsample_byte_format -s2 01\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    return header.ljust(1024).encode() + b"ajkg\2" + int(bits, 2).to_bytes(len(bits) // 8)


@pytest.mark.parametrize("coding", ["WAV", "NIST", "shorten"])
def test_a_channel_can_be_chosen_and_a_cut_is_noticed(tmp_path, coding):
    path, stereo = tmp_path / "a.wav", (NOISE[:30_720].reshape(-1, 2) * 32_768).astype(np.int16)
    if coding == "shorten":
        path.write_bytes(encode_shortened_sphere(stereo))
    else:
        soundfile.write(path, stereo, 8000, format=coding)
    np.testing.assert_array_equal(read_samples(path, 2) * 32_768, stereo[:, 1])
    np.testing.assert_allclose(read_samples(path) * 32_768, stereo.mean(axis=1))
    with pytest.raises(MidsagError, match="no channel 3"):
        read_samples(path, 3)
    path.write_bytes(path.read_bytes()[:30_000])
    with pytest.raises(MidsagError, match="truncated"):
        read_samples(path)


@pytest.mark.parametrize(
    ("name", "header", "kind", "channels"),
    [
        ("sphere/kdt_001.wav", 1024, ">i2", 1),
        ("sphere/stereo.sph", 1024, "<i2", 2),
        ("ndi/sub003_oe.wav", 44, "<i2", 1),
    ],
)
def test_real_odd_files_give_the_samples_that_they_hold(data, name, header, kind, channels):
    path = data / "formats" / name
    expected = np.fromfile(path, kind, offset=header)[channels - 1 :: channels]
    np.testing.assert_array_equal(read_samples(path, channels) * 32_768, expected)
