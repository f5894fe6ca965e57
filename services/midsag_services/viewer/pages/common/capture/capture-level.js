// Judges the microphone's level over the last seconds, so that a pause between words is not "too quiet".

const FLOOR_DB = -60;
const QUIET_DB = -36; // for the loudest block in QUIET_MS
const QUIET_MS = 4000;
const FULL_SCALE = 0.99;
const CLIPPED_SAMPLES = 3; // in one block
const CLIPPING_MS = 1500;
const MUTED_MS = 1000;
const FALL_DB = 1; // a block

export const VERDICTS = {
  listening: "Say something",
  good: "✓ Good level",
  quiet: "▼ Too quiet: speak up, or move closer",
  clipping: "▲ Clipping: move back, or turn the microphone down",
  muted: "✕ No sound: unmute the microphone",
};

export class Level {
  #decibels = FLOOR_DB;
  #last = { loud: -Infinity, clipped: -Infinity };

  constructor(now) {
    this.began = this.#last.sound = now;
  }

  // Gives the bar's length, from 0 to 1, and a key of VERDICTS.
  hear(samples, now) {
    let [energy, clipped] = [0, 0];
    for (const sample of samples) {
      energy += sample * sample;
      clipped += Math.abs(sample) >= FULL_SCALE;
    }
    const decibels = 10 * Math.log10(energy / samples.length);
    if (energy) this.#last.sound = now;
    if (decibels > QUIET_DB) this.#last.loud = now;
    if (clipped >= CLIPPED_SAMPLES) this.#last.clipped = now;
    this.#decibels = Math.max(decibels, this.#decibels - FALL_DB, FLOOR_DB);
    return { share: Math.min(1, 1 - this.#decibels / FLOOR_DB), verdict: this.#verdict(now) };
  }

  #verdict(now) {
    if (now - this.#last.sound > MUTED_MS) return "muted";
    if (now - this.#last.clipped < CLIPPING_MS) return "clipping";
    if (now - this.#last.loud < QUIET_MS) return "good";
    return now - this.began < QUIET_MS ? "listening" : "quiet";
  }
}
