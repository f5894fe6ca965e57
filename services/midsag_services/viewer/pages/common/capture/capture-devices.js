// Opens the microphone and the camera, and stops them when `signal` aborts. Errors carry words for the user.

// Each of these would change the spectrum that the model reads.
const RAW_SOUND = { echoCancellation: false, noiseSuppression: false, autoGainControl: false, voiceIsolation: false };
const PICTURES = { width: { ideal: 640 }, height: { ideal: 480 }, frameRate: { ideal: 30 }, facingMode: "user" };

function explain(error, device) {
  if (error.name === "NotAllowedError") {
    return `Permission to use the ${device} was refused. Allow it with the icon beside the address, and in the system's privacy settings, then start again.`;
  }
  if (error.name === "NotFoundError") return `No ${device} was found. Plug one in, then start again.`;
  return `The ${device} cannot be opened (${error.message || error.name}). Close other programs that use it, then start again.`;
}

// Both in one request, so that the user is asked once. Where only the camera fails, `trouble` says why.
export async function openDevices(signal, withCamera, [audioChoice, videoChoice]) {
  const request = (video) => navigator.mediaDevices.getUserMedia({ audio: { ...RAW_SOUND, ...audioChoice }, video });
  let [stream, trouble] = [null, ""];
  if (withCamera) await request({ ...PICTURES, ...videoChoice }).then((both) => (stream = both), (error) => (trouble = explain(error, "camera")));
  stream ??= await request(false).catch((error) => {
    throw new Error(explain(error, "microphone"));
  });
  const stop = () => stream.getTracks().forEach((track) => track.stop());
  signal.addEventListener("abort", stop);
  if (signal.aborted) stop();
  signal.throwIfAborted();
  return { microphone: stream.getAudioTracks()[0], camera: stream.getVideoTracks()[0], trouble };
}

// Resolves to whether the browser alters the sound in spite of being asked not to.
export async function listen(signal, microphone, heard) {
  const context = new AudioContext();
  signal.addEventListener("abort", () => context.close());
  await context.audioWorklet.addModule("common/capture/capture-worklet.js");
  signal.throwIfAborted();
  const blocks = new AudioWorkletNode(context, "blocks", { channelCount: 1, channelCountMode: "explicit" });
  const settings = microphone.getSettings();
  const latencyMs = 1000 * (settings.latency ?? 0);
  blocks.port.onmessage = ({ data }) => signal.aborted || heard(data, context.sampleRate, performance.now() - latencyMs);
  context.createMediaStreamSource(new MediaStream([microphone])).connect(blocks).connect(context.destination); // its output is silence
  context.resume().catch(() => {});
  return Object.keys(RAW_SOUND).some((name) => settings[name]);
}

export async function watch(signal, camera, video, side, seen) {
  signal.throwIfAborted();
  if (!video.requestVideoFrameCallback) throw new Error("This browser does not time the camera's frames. Update it.");
  video.srcObject = new MediaStream([camera]);
  const worker = new Worker("common/capture/capture-jpeg.js");
  let busy = false; // a frame that had to wait would only arrive late
  worker.onmessage = ({ data }) => {
    busy = false;
    seen(data.jpeg, data.time);
  };
  async function take(now, { captureTime, presentationTime }) {
    if (signal.aborted) return;
    video.requestVideoFrameCallback(take);
    if (busy) return;
    busy = true;
    const picture = await createImageBitmap(video).catch(() => null);
    if (picture) worker.postMessage({ picture, side, time: Math.max(0, captureTime ?? presentationTime) }, [picture]);
    else busy = false;
  }
  video.requestVideoFrameCallback(take);
  signal.addEventListener("abort", () => {
    worker.terminate();
    video.srcObject = null;
  });
  await video.play();
}
