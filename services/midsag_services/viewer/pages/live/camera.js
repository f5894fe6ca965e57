// The camera's picture with the tracked mouth region, and that region as the model sees it.

import { byId, setAttribute, setText } from "../common/dom.js";

const TRACKING = { found: "tracked", lost: "no face found", silent: "no picture", unreadable: "unreadable picture" };
const bytes = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
let decoding = false;

export function showTracking(state) {
  setAttribute(byId("camera-panel"), "data-face", state);
  setText(byId("tracking"), TRACKING[state]);
}

function drawMouth(rgb) {
  const canvas = byId("mouth");
  const image = new ImageData(canvas.width, canvas.height);
  for (let i = 0; i < image.data.length; i++) image.data[i] = i % 4 === 3 ? 255 : rgb[i - (i >> 2)];
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function drawCamera(picture, outline) {
  const canvas = byId("camera");
  const { width, height } = picture;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.drawImage(picture, 0, 0);
  pen.beginPath();
  for (const [x, y] of outline) pen.lineTo(x * width, y * height);
  pen.closePath();
  for (const [strokeStyle, share] of [["#0009", 45], ["#fff", 100]]) {
    Object.assign(pen, { strokeStyle, lineWidth: Math.max(width, height) / share, lineJoin: "round" }).stroke();
  }
  picture.close();
}

export async function showFace(face) {
  if (decoding) return;
  decoding = true;
  const picture = await createImageBitmap(new Blob([bytes(face.camera)])).catch(() => null);
  decoding = false;
  if (!picture) return showTracking("unreadable");
  drawCamera(picture, face.outline);
  drawMouth(bytes(face.mouth));
  showTracking(face.found ? "found" : "lost");
}
