// Calls to the gateway. Each fails with an Error whose message is for the user.

import { recall, remember } from "./memory.js";

const ROOT = new URL("..", import.meta.url);
const PING_EVERY_MS = 2000;
const PING_PATIENCE_MS = 6000;
const UNREACHABLE = "The gateway does not answer; check that it is running, and try again.";

export class KeyError extends Error {}

let key = recall("key", "");
export const hasKey = () => key !== "";

export function useKey(value) {
  key = value;
  remember("key", key);
}

export const addressOf = (path) => new URL(path, ROOT).href;

/** JSON that the gateway can read: half a surrogate pair becomes U+FFFD. */
export const asJson = (value) =>
  JSON.stringify(value, (_, part) => (typeof part === "string" ? part.toWellFormed() : part));

/** Without a `body`, a GET. Raises the signal's reason if it is aborted. */
async function send({ path, body }, signal) {
  const headers = hasKey() ? { Authorization: `Bearer ${key}` } : {};
  if (typeof body === "string") headers["Content-Type"] = "application/json";
  const response = await reached(
    fetch(addressOf(path), { method: body ? "POST" : "GET", headers, body, signal }),
    signal,
  );
  if (response.status === 401)
    throw new KeyError("The gateway does not know that key; check it and try again.");
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({})); // a proxy's refusal is no JSON
  throw new Error(error?.message ?? error ?? proxyRefusal(response.status));
}

function proxyRefusal(status) {
  if (status === 413) return "That is too large for the gateway's proxy; send less at once.";
  return [502, 503, 504].includes(status)
    ? UNREACHABLE
    : `The gateway answered with status ${status}; reload the page.`;
}

function reached(promise, signal) {
  return promise.catch(() => {
    throw signal?.reason ?? new Error(UNREACHABLE);
  });
}

export async function call(request, signal) {
  return reached((await send(request, signal)).json(), signal);
}

export const post = (path, value, signal) => call({ path, body: asJson(value) }, signal);

/** One row of a model server's predict call, as a request that `predict` sends and the curl line repeats. */
export function predictRequest(model, signature, row) {
  return { path: model.path, body: asJson({ signature_name: signature, instances: [row] }) };
}

export async function predict(request, signal) {
  const [row] = (await call(request, signal)).predictions;
  if (row.error) throw new Error(row.error);
  return row;
}

/** The values of an answer in OpenAI's server-sent events. */
export async function* events(request, signal) {
  const reader = (await send(request, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (;;) {
    const { value, done } = await reached(reader.read(), signal);
    if (done) throw new Error(UNREACHABLE);
    const lines = (unread + value).split("\n");
    unread = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data: "))) {
      if (line === "data: [DONE]") return;
      const event = JSON.parse(line.slice("data: ".length));
      if (event.error) throw new Error(event.error.message);
      yield event;
    }
  }
}

/** Tells a frozen gateway from a slow model: aborts `work` once even a static file goes unanswered. */
export async function abortIfFrozen(work) {
  for (;;) {
    await new Promise((wake) => setTimeout(wake, PING_EVERY_MS));
    if (work.signal.aborted) return;
    const ping = { method: "HEAD", cache: "no-store", signal: AbortSignal.timeout(PING_PATIENCE_MS) };
    await fetch(import.meta.url, ping).catch((error) => {
      // A gateway that refuses connections may be shutting down, and still finishes the work in hand.
      if (error.name === "TimeoutError")
        work.abort(new Error("The gateway has stopped answering; check on it, and try again."));
    });
  }
}
