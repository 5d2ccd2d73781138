const camera = document.querySelector("#camera");
const video = camera.querySelector("video");
const button = camera.querySelector("button");
const chooser = document.querySelector("#drop input");
// An answer that is this late must not leave the last one standing.
const STALE_MS = 2000;
const signed = new Intl.NumberFormat("en", { signDisplay: "always", minimumFractionDigits: 2, maximumFractionDigits: 2 });

function show(card, { decision, score, threshold, reason }) {
  card.dataset.decision = decision;
  card.querySelector(".decision").textContent = decision.replace("_", " ");
  const isDecided = decision === "live" || decision === "attack";
  card.querySelector(".detail").textContent = isDecided
    ? `score ${signed.format(score)}, threshold ${signed.format(threshold)}`
    : (reason ?? "");
  card.querySelector(".box").hidden = true;
}

function showBox(card, box, width, height) {
  if (!box) return;
  const outline = card.querySelector(".box");
  ["left", "top", "width", "height"].forEach((side, i) => {
    outline.style[side] = `${(100 * box[i]) / (i % 2 ? height : width)}%`;
  });
  outline.hidden = false;
}

let stopCamera = null;

async function startCamera() {
  if (!navigator.mediaDevices) throw new Error("Browsers allow a camera only on localhost or over HTTPS.");
  const media = await navigator.mediaDevices.getUserMedia({ video: { width: 640, height: 480, facingMode: "user" } });
  const address = new URL("stream", location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const socket = new WebSocket(address);
  const canvas = document.createElement("canvas");
  let watchdog;

  // One frame at a time, so that a slow model skips frames and does not fall behind.
  function sendNextFrame() {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => show(camera, { decision: "waiting" }), STALE_MS);
    video.requestVideoFrameCallback(() => {
      [canvas.width, canvas.height] = [video.videoWidth, video.videoHeight];
      canvas.getContext("2d").drawImage(video, 0, 0);
      // Heavy compression would remove the texture that the model reads.
      canvas.toBlob((frame) => socket.readyState === WebSocket.OPEN && socket.send(frame), "image/jpeg", 0.95);
    });
  }

  stopCamera = (state) => {
    socket.onopen = socket.onmessage = socket.onclose = stopCamera = video.srcObject = null;
    socket.close();
    clearTimeout(watchdog);
    media.getTracks().forEach((track) => track.stop());
    button.textContent = "Start camera";
    show(camera, state);
  };
  socket.onopen = sendNextFrame;
  socket.onmessage = ({ data }) => {
    const prediction = JSON.parse(data);
    show(camera, prediction);
    showBox(camera, prediction.box, canvas.width, canvas.height);
    sendNextFrame();
  };
  socket.onclose = () => stopCamera({ decision: "error", reason: "The connection to the server was lost." });
  media.getVideoTracks()[0].onended = () => stopCamera?.({ decision: "error", reason: "The camera was disconnected." });
  video.srcObject = media;
  button.textContent = "Stop camera";
  show(camera, { decision: "waiting" });
}

async function toggleCamera() {
  if (stopCamera) return stopCamera({ decision: "off" });
  button.disabled = true;
  await startCamera().catch((error) => show(camera, { decision: "off", reason: `No camera: ${error.message}` }));
  button.disabled = false;
}

function preview(card, file, box) {
  const picture = document.createElement(file.type.startsWith("video/") ? "video" : "img");
  const reveal = () => {
    card.querySelector(".picture").prepend(picture);
    showBox(card, box, picture.videoWidth ?? picture.naturalWidth, picture.videoHeight ?? picture.naturalHeight);
  };
  picture.onload = picture.onseeked = reveal;
  picture.onloadedmetadata = () => (picture.currentTime = isFinite(picture.duration) ? picture.duration / 2 : 0);
  picture.src = URL.createObjectURL(file);
}

async function check(file) {
  const card = document.querySelector("#result").content.firstElementChild.cloneNode(true);
  card.querySelector(".name").textContent = file.name;
  document.querySelector("#results").prepend(card);
  const body = new FormData();
  body.append("file", file);
  try {
    const prediction = await (await fetch("predict", { method: "POST", body })).json();
    show(card, prediction);
    if (prediction.decision !== "error") preview(card, file, prediction.box);
    card.querySelector(".name").hidden = Boolean(prediction.reason?.startsWith(file.name));
  } catch {
    show(card, { decision: "error", reason: "The file could not be sent, or the server did not answer." });
  }
}

button.onclick = toggleCamera;
chooser.onchange = () => {
  [...chooser.files].forEach(check);
  chooser.value = "";
};
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") [...event.dataTransfer.files].forEach(check);
};

toggleCamera();
const model = await (await fetch("health")).json();
document.querySelector("#simulated").hidden = !model.simulated;
document.querySelector("#uncalibrated").hidden = model.calibrated;
