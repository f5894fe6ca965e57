// The start button, level meter and framing guide. Once started, capture resumes on each page of this tab.

import { listen, openDevices, watch } from "./capture-devices.js";
import { Level, VERDICTS } from "./capture-level.js";
import { Line } from "./capture-line.js";
import { DevicePicker } from "./capture-picker.js";
import { watchDelivery } from "./capture-watchdog.js";
import { html, setAttribute, setText, svg } from "../dom.js";
import { about } from "../nav.js";

const METER_MS = 80;
const SENSOR_SERVICES = ["capture-audio", "capture-video"];
const INSECURE = "Browsers give the microphone only to a secure page. Open midsag at localhost, or at the https link that `midsag keys` prints.";
const ALTERED = "This browser filters the sound although it was asked not to, so the tongue may be wrong. Try another browser.";
const DEVICE_MISSING = "The device chosen earlier is missing, so the default one is in use.";
const MICROPHONE_STALLED = "The microphone delivers no sound. Check its cable, or choose another.";
const CAMERA_STALLED = "The camera delivers no pictures. Check its cable, or choose another.";

class Capture {
  #running = null; // an AbortController

  constructor(element, wantsCamera) {
    this.element = element;
    this.wantsCamera = wantsCamera;
    this.devices = this.wantsCamera ? "microphone and camera" : "microphone";
    this.button = Object.assign(html("button", ""), { id: "capture-button", type: "button" });
    this.button.onclick = () => (this.#running ? this.stop() : this.start());
    this.bar = html("i", "");
    this.verdict = Object.assign(html("p", "verdict"), { role: "status" });
    this.trouble = Object.assign(html("p", "trouble"), { role: "alert" });
    this.video = Object.assign(html("video", ""), { muted: true, playsInline: true, ariaLabel: "Your camera" });
    const frame = html("div", "frame", this.video);
    const guide = svg(frame, "svg", { viewBox: "0 0 100 100", "aria-hidden": true });
    for (const kind of ["edge", "line"]) svg(guide, "path", { class: kind, d: "M50 10a29 40 0 0 0 0 80a29 40 0 0 0 0-80M41 70h18" });
    this.framing = html("figure", "framing", frame, html("figcaption", "", "Fill the oval, with your lips on the line and light on your face."));
    const meter = html("div", "level", html("div", "meter", this.bar), this.verdict);
    const idle = html("p", "note idle", "Nothing opens until you press this. Sound and pictures go only to midsag.");
    const restart = () => this.#running && (this.release(), this.start());
    this.pickers = [new DevicePicker("audioinput", "Microphone", restart), new DevicePicker("videoinput", "Camera", restart)];
    this.stalls = ["audio", "video"].map(() => Object.assign(html("p", "stall"), { role: "alert" }));
    const choices = html("div", "choices", ...this.pickers.slice(0, wantsCamera ? 2 : 1).map((picker) => picker.element));
    element.append(html("div", "capture", this.framing, html("div", "beside", this.button, idle, meter), choices, this.trouble, ...this.stalls));
    navigator.mediaDevices?.addEventListener("devicechange", () => this.#updatePickers());
    this.#updatePickers();
    this.#show("off");
  }

  async start() {
    if (!isSecureContext) return this.stop(INSECURE);
    const { signal } = (this.#running = new AbortController());
    const fail = (words) => signal.aborted || this.stop(words);
    setText(this.trouble, "");
    this.#show("starting");
    // First, so that no device opens where another source publishes.
    const line = new Line(fail);
    signal.addEventListener("abort", () => line.close());
    await line.ready;
    const withoutCamera = (words) => {
      if (signal.aborted) return;
      this.framing.hidden = true;
      setText(this.trouble, `${words} Meanwhile, midsag goes on with sound alone.`);
    };
    try {
      const choices = await Promise.all(this.pickers.map((picker) => picker.getConstraint()));
      const { microphone, camera, trouble } = await openDevices(signal, this.wantsCamera, choices);
      this.tracks = [microphone, camera];
      if (!(await this.#updatePickers())) setText(this.trouble, DEVICE_MISSING);
      microphone.onended = () => fail("The microphone has stopped. Plug it in, then start again.");
      if (trouble) withoutCamera(trouble);
      if (camera) {
        camera.onended = () => withoutCamera("The camera has stopped. Plug it in, then start again.");
        this.framing.hidden = false;
        const noteFrame = watchDelivery(signal, camera, (isStalled) => {
          setText(this.stalls[1], isStalled ? CAMERA_STALLED : "");
          this.framing.classList.toggle("stalled", isStalled);
        });
        const sendPicture = (jpeg, time) => (noteFrame(), line.sendPicture(jpeg, time));
        watch(signal, camera, this.video, line.side, sendPicture).catch((error) => withoutCamera(error.message));
      }
      const noteBlock = watchDelivery(signal, microphone, (isStalled) => {
        setText(this.stalls[0], isStalled ? MICROPHONE_STALLED : "");
        this.#show(isStalled ? "stalled" : "on");
      });
      if (await listen(signal, microphone, this.#listener(line, noteBlock))) setText(this.trouble, ALTERED);
    } catch (error) {
      return fail(error.message);
    }
    if (signal.aborted) return;
    sessionStorage.capturing = "yes";
    if (!this.stalls[0].textContent) this.#show("on");
  }

  stop(trouble = "") {
    this.release();
    delete sessionStorage.capturing;
    setText(this.trouble, trouble);
  }

  release() {
    this.#running?.abort();
    this.#running = null;
    this.tracks = [];
    for (const stall of this.stalls) setText(stall, "");
    this.framing.classList.remove("stalled");
    this.#show("off");
  }

  async #updatePickers() {
    return (await Promise.all(this.pickers.map((picker, index) => picker.update(this.tracks?.[index])))).every(Boolean);
  }

  #listener(line, noteBlock) {
    let [level, drawn] = [null, 0];
    return (samples, rate, arrival) => {
      noteBlock();
      line.sendSound(samples, rate, arrival);
      const { share, verdict } = (level ??= new Level(arrival)).hear(samples, arrival);
      if (arrival - drawn < METER_MS) return;
      drawn = arrival;
      this.bar.style.scale = `${share.toFixed(2)} 1`;
      setAttribute(this.element, "data-level", verdict);
      setText(this.verdict, VERDICTS[verdict]);
    };
  }

  #show(state) {
    this.element.dataset.capture = state;
    setText(this.button, { off: `Start ${this.devices}`, starting: "Starting…" }[state] ?? `Stop ${this.devices}`);
    if (state === "off") this.framing.hidden = true;
    this.element.dispatchEvent(new CustomEvent("capturechange", { bubbles: true, detail: state }));
  }
}

// Resolves to whether the page's devices are needed. The element's `data-capture` is off, starting, on, stalled or elsewhere.
// The camera opens for a model that reads video or learns a face, and for any model with `camera`.
export async function mountCapture(element, { camera = false } = {}) {
  document.head.append(Object.assign(html("link", ""), { rel: "stylesheet", href: "common/capture/capture.css" }));
  const { card, services = [] } = (await about()) ?? {};
  const others = services.filter(({ name, alive }) => alive && SENSOR_SERVICES.includes(name)).map(({ name }) => name);
  if (others.length) {
    element.dataset.capture = "elsewhere";
    element.append(html("p", "note", `midsag takes its input from ${others.join(" and ")}. To use this browser's devices instead, start it with --browser-capture.`));
    return false;
  }
  const capture = new Capture(element, camera || Boolean(card?.inputs.includes("video") || card?.learns_face));
  const resume = () => sessionStorage.capturing && capture.start();
  addEventListener("pagehide", () => capture.release());
  addEventListener("pageshow", ({ persisted }) => persisted && resume());
  resume();
  return true;
}
