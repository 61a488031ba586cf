// The client for the routes in `routes.py`.
class RequestError extends Error {
  static network = () => new RequestError("The server cannot be reached. Check the connection, and try again.", 0);

  constructor(message, status = 400, option = null) {
    super(option === "language" ? `${message} On this page, choose another voice or language.` : message);
    Object.assign(this, { status, option });
  }

  // Whether the same request may succeed in a moment. The status 0 means a network error.
  get isRetryable() {
    return [0, 408, 429, 502, 503, 504].includes(this.status);
  }
}

class Server {
  // The server sends a heartbeat every 2 s, so a longer silence means a dead connection.
  static IDLE_TIMEOUT_MS = 12_000;
  static RESPONSE_TIMEOUT_MS = 30_000; // This includes the time to upload a chapter's text.

  static async send(route, body, signal) {
    const isRaw = body === undefined || body instanceof Blob || body instanceof FormData;
    const headers = { ...(await Server.quotaHeaders()), ...(isRaw ? {} : { "Content-Type": "application/json" }) };
    const options = { method: body === undefined ? "GET" : "POST", body: isRaw ? body : JSON.stringify(body), headers, signal };
    const reply = await Server.orNetworkError(fetch(`${window.gradio_config.root}${CONFIG.routes}/${route}`, options));
    if (reply.ok) return reply;
    if (reply.status === 401) throw new RequestError("The server did not accept the key. Reload the page, and enter it again.", 401);
    const { error } = await reply.json().catch(() => ({})); // A proxy's error may not be JSON.
    const fallback = reply.status === 413 ? "The request is too large for this server." : "The server is not answering. Try again.";
    throw new RequestError(error?.message ?? fallback, reply.status, error?.param);
  }

  static json = async (route, body) => Server.orNetworkError((await Server.send(route, body)).json());
  static blob = async (route, body) => Server.orNetworkError((await Server.send(route, body)).blob());
  static orNetworkError = (promise) => promise.catch(() => Promise.reject(RequestError.network()));

  static form(fields) {
    const form = new FormData();
    for (const [name, value] of Object.entries(fields)) form.append(name, value);
    return form;
  }

  // Yields server-sent events up to and including `done`. Aborting `controller` closes the connection. `EventSource`
  // cannot be used, because it cannot send a POST body or headers.
  static async *events(route, body, controller) {
    let timer = setTimeout(() => controller.abort(), Server.RESPONSE_TIMEOUT_MS);
    try {
      const reader = (await Server.send(route, body, controller.signal)).body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = ""; ; ) {
        clearTimeout(timer);
        timer = setTimeout(() => controller.abort(), Server.IDLE_TIMEOUT_MS);
        const { value, done } = await Server.orNetworkError(reader.read());
        if (done) throw RequestError.network();
        const events = (rest + value).split("\n\n");
        rest = events.pop();
        for (const event of events) {
          const message = JSON.parse(event.slice("data: ".length));
          if (message.error) throw new RequestError(message.error.message, message.status, message.error.param);
          yield message;
          if (message.type === "done") return;
        }
      }
    } finally {
      clearTimeout(timer);
    }
  }

  // On a Space, the parent page holds the visitor's sign-in, which ZeroGPU needs to find their quota.
  // Gradio sets this flag, and requests the headers in the same way for its own calls.
  static quotaHeaders() {
    if (!window.supports_zerogpu_headers) return {};
    return new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = ({ data }) => resolve(data, port1.close());
      window.parent.postMessage("zerogpu-headers", "https://huggingface.co", [port2]);
    });
  }
}

function fromBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}
