// Calls the routes of `routes.py`.
class RequestError extends Error {
  static network = () => new RequestError("The server cannot be reached. Check the connection, and try again.", 0);

  constructor(message, status = 400, option = null) {
    super(option === "language" ? `${message} On this page, choose another Model or Language.` : message);
    Object.assign(this, { status, option });
  }

  // Whether the same request may well work in a moment.
  get isRetryable() {
    return [0, 408, 429, 502, 503, 504].includes(this.status);
  }
}

class Server {
  static IDLE_TIMEOUT_MS = 12_000; // a stream is never silent for over 2 s, so this one is dead, though nothing has said so
  static RESPONSE_TIMEOUT_MS = 30_000; // a slow line must first carry a chapter's text

  static async send(route, body, signal) {
    const isRaw = body === undefined || body instanceof Blob || body instanceof FormData;
    const headers = { ...(await Server.quotaHeaders()), ...(isRaw ? {} : { "Content-Type": "application/json" }) };
    const options = { method: body === undefined ? "GET" : "POST", body: isRaw ? body : JSON.stringify(body), headers, signal };
    const reply = await Server.orNetworkError(fetch(`${window.gradio_config.root}${CONFIG.routes}/${route}`, options));
    if (reply.ok) return reply;
    const { error } = await reply.json().catch(() => ({})); // a proxy answers in its own way
    const fallback = reply.status === 413 ? "That is more than this server takes." : "The server is not answering. Try again.";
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

  // Yields messages up to the one that says `done`. Aborting `controller` hangs up.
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

  // On a Space, the page around ours holds the visitor's sign-in, which ZeroGPU needs to find their quota.
  // Gradio sets the flag, and asks in this way for its own calls.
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
