// The form for a gateway that wants an API key.

import { $ } from "./dom.js";
import { hasKey, useKey } from "./gateway.js";

/** `start` loads the page's content anew. */
export function manageKey(start) {
  const change = (key) => {
    useKey(key);
    $("key").value = "";
    showKeyForm(false);
    start();
  };
  $("key-form").onsubmit = (event) => {
    event.preventDefault();
    change($("key").value.trim());
  };
  $("forget-key").onclick = () => change("");
  showKeyForm(false);
}

export function askForKey(refusal) {
  Object.assign($("error"), { hidden: !hasKey(), textContent: refusal.message });
  useKey("");
  showKeyForm(true);
  $("key").focus();
}

function showKeyForm(isShown) {
  $("key-form").hidden = !isShown;
  // Not the property, which a wrapped model's input named "hidden" would shadow.
  $("form").toggleAttribute("hidden", isShown);
  $("forget-key").hidden = !hasKey();
}
