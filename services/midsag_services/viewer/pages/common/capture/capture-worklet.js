// Hands the microphone to the page in blocks of about 20 ms.

const QUANTUM = 128;
const LENGTH = QUANTUM * Math.round((0.02 * sampleRate) / QUANTUM);

registerProcessor("blocks", class extends AudioWorkletProcessor {
  block = new Float32Array(LENGTH);
  filled = 0;

  process([[samples]]) {
    if (samples) this.block.set(samples, this.filled);
    this.filled += QUANTUM;
    if (this.filled === LENGTH) {
      this.port.postMessage(this.block, [this.block.buffer]);
      this.block = new Float32Array(LENGTH);
      this.filled = 0;
    }
    return true;
  }
});
