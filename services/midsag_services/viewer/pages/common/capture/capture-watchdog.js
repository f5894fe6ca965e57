// Detects a device that stays open but delivers no data.

const TIMEOUT_MS = 2000;
const CHECK_INTERVAL_MS = 250;

/**
 * Calls `onChange` when the data stops and when it resumes, until `signal` aborts.
 * @param {AbortSignal} signal
 * @param {MediaStreamTrack} track
 * @param {(isStalled: boolean) => void} onChange
 * @returns {() => void} to be called for each block or frame
 */
export function watchDelivery(signal, track, onChange) {
  let lastDataTime = performance.now();
  let wasStalled = false;
  const timer = setInterval(() => {
    if (signal.aborted || track.readyState === "ended") return clearInterval(timer);
    // A hidden tab gets no frame callbacks, whatever the camera does.
    if (track.kind === "video" && document.hidden) lastDataTime = performance.now();
    // A muted track has no source data, but its audio graph still gives blocks of zeros.
    const isStalled = track.muted || performance.now() - lastDataTime > TIMEOUT_MS;
    if (isStalled !== wasStalled) onChange(isStalled);
    wasStalled = isStalled;
  }, CHECK_INTERVAL_MS);
  return () => {
    lastDataTime = performance.now();
  };
}
