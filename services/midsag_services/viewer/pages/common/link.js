// The connection to the viewer service. It asks for one batch at a time, and reconnects by itself.

const RETRY_MS = 700;
const SILENCE_MS = 4000;

export function connect(handlers) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/live`);
  let watchdog = setTimeout(retry, SILENCE_MS);

  function retry() {
    clearTimeout(watchdog);
    socket.onmessage = socket.onclose = null;
    socket.close();
    handlers.lost();
    setTimeout(connect, RETRY_MS, handlers);
  }

  socket.onclose = retry;
  socket.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(retry, SILENCE_MS);
    socket.send("next");
    const message = JSON.parse(data);
    if (!message.card) return handlers.received(message);
    document.dispatchEvent(new CustomEvent("modelchange", { detail: message.card }));
    handlers.greeted(message);
  };
}
