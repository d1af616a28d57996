// Runs one piece of work at a time, and shows that it goes on, how to stop it, and why it failed.

import { $ } from "./dom.js";
import { KeyError, abortIfFrozen } from "./gateway.js";
import { askForKey } from "./key.js";

const STOPPED = new Error("Stopped.");
const QUIET_SECONDS = 5;
let current;

export const stopWork = () => current?.abort(STOPPED);

/** `task` takes an AbortSignal. Work that is still going on is stopped first. */
export async function work(task) {
  stopWork();
  const own = (current = new AbortController());
  const started = Date.now();
  const clock = setInterval(() => showWait(Math.round((Date.now() - started) / 1000)), QUIET_SECONDS * 1000);
  $("error").hidden = true;
  showWorking(true, "Working…");
  abortIfFrozen(own);
  const failure = await task(own.signal).then(
    () => null,
    (error) => error,
  );
  own.abort();
  clearInterval(clock);
  if (own !== current) return;
  showWorking(false, failure === STOPPED ? STOPPED.message : "");
  if (failure instanceof KeyError) askForKey(failure);
  else if (failure && failure !== STOPPED) showError(failure.message);
}

function showWait(seconds) {
  $("status").textContent = `Working, ${seconds} s so far…`;
}

function showWorking(isWorking, status) {
  $("form").classList.toggle("working", isWorking);
  $("status").textContent = status;
  if (!$("stop")) return; // no view yet
  if (document.activeElement === $("stop")) $("run").focus();
  Object.assign($("stop"), { hidden: !isWorking, onclick: stopWork });
}

function showError(message) {
  Object.assign($("error"), { hidden: false, textContent: message });
  $("error").scrollIntoView({ block: "nearest" });
}
