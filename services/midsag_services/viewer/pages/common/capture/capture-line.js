// The connection that carries sound and pictures to the viewer. Its probes tie this page's clock to the bus's.

const [SOUND, PICTURE] = [1, 2];
const HEADER_BYTES = 16;
const PROBE_MS = 250;
// Unsent bytes at which each is dropped. Pictures give way first.
const MOST_QUEUED = { [SOUND]: 600_000, [PICTURE]: 200_000 };

export class Line {
  #socket = new WebSocket(`${location.origin.replace("http", "ws")}/capture`);
  #lostSound = false;

  // `ready` resolves once the clock is known. `failed` gets words for the user, at most once.
  constructor(failed) {
    const fail = (words) => {
      this.close();
      failed(words);
    };
    this.#socket.onclose = () => fail("The connection to midsag was lost. See that it runs, then start again.");
    this.ready = new Promise((resolve) => {
      this.#socket.onmessage = ({ data }) => {
        const answered = performance.now();
        const { refusal, settled, side } = JSON.parse(data);
        if (refusal) return fail(refusal);
        this.side ??= side;
        const probe = () => this.#open && this.#socket.send(JSON.stringify({ sent: performance.now(), answered }));
        if (!settled) return probe();
        setTimeout(probe, PROBE_MS);
        resolve();
      };
    });
  }

  get #open() {
    return this.#socket.readyState === WebSocket.OPEN;
  }

  // `arrival` is when the last sample reached the page.
  sendSound(samples, rate, arrival) {
    this.#lostSound = !this.#send(SOUND, samples.buffer, arrival, rate);
  }

  sendPicture(jpeg, captured) {
    this.#send(PICTURE, jpeg, captured, 0);
  }

  close() {
    this.#socket.onmessage = this.#socket.onclose = null;
    if (this.#socket.readyState === WebSocket.CONNECTING) this.#socket.onopen = () => this.#socket.close();
    else this.#socket.close();
  }

  #send(kind, body, time, rate) {
    if (!this.#open || this.#socket.bufferedAmount > MOST_QUEUED[kind]) return false;
    const bytes = new Uint8Array(HEADER_BYTES + body.byteLength);
    const header = new DataView(bytes.buffer);
    header.setUint16(0, kind, true);
    header.setUint16(2, this.#lostSound, true);
    header.setUint32(4, rate, true);
    header.setFloat64(8, time, true);
    bytes.set(new Uint8Array(body), HEADER_BYTES);
    this.#socket.send(bytes);
    return true;
  }
}
