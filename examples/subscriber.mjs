// node examples/subscriber.mjs [ws://127.0.0.1:9464] [pepe]   (Node 22, or 20 with --experimental-websocket)
const [url = "ws://127.0.0.1:9464", name = "pepe"] = process.argv.slice(2);
let held = null;

function connect() {
  const socket = new WebSocket(`${url}/v1/stream?name=${encodeURIComponent(name)}`);
  socket.onmessage = ({ data }) => {
    const signal = JSON.parse(data);
    // The lifetime counts from receipt, so the two clocks need not agree.
    held = { signal, until: performance.now() + (signal.expires_ns - signal.ts_ns) / 1e6 };
  };
  socket.onclose = socket.onerror = () => {
    held = socket.onclose = socket.onerror = null;
    setTimeout(connect, 500);
  };
}

const usable = () => (held?.signal.status === "live" && performance.now() < held.until ? held.signal : null);
connect();
setInterval(() => console.log(usable() ? `bid ${held.signal.values.bid} ask ${held.signal.values.ask}` : "no quotes"), 500);
