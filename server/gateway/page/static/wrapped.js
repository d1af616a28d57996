// The view for a wrapped model: a box for one row of each input of a signature.
// The gateway reads and writes the values, since a JavaScript number would round an int64.

import { $, element, field, fillSelect, showWarnings } from "./dom.js";
import { post } from "./gateway.js";
import { keepText, recall, remember } from "./memory.js";
import { offerCurl } from "./panels.js";

export function wrappedView({ models: [model] }) {
  const names = Object.keys(model.signatures);

  function showInputs() {
    const signature = $("signature").value;
    remember("signature", signature);
    const fields = model.signatures[signature].map(({ name, help, example }) => {
      const box = element("textarea", { name, value: example, rows: example ? 1 : 4, dir: "auto" });
      keepText(box, `input ${model.name} ${signature} ${name}`);
      return field(name, box, help);
    });
    $("inputs").replaceChildren(...fields);
    showAnswer();
  }

  async function run(signal) {
    const inputs = Object.fromEntries(
      [...$("inputs").querySelectorAll("textarea")].map((box) => [box.name, box.value]),
    );
    showAnswer();
    showAnswer(await post("ui/call", { model: model.name, signature: $("signature").value, inputs }, signal));
  }

  function showAnswer({ outputs = {}, warnings = [], body } = {}) {
    const entry = ([name, text]) => [
      element("dt", {}, name),
      element("dd", { className: "text", dir: "auto" }, text),
    ];
    $("results").replaceChildren(...Object.entries(outputs).flatMap(entry));
    $("hint").hidden = Boolean(body);
    showWarnings(warnings);
    offerCurl(body ? [{ path: model.path, body }] : []);
  }

  const kept = recall("signature");
  fillSelect(
    $("signature"),
    names.map((name) => [name, name]),
    names.includes(kept) ? kept : "serving_default",
  );
  $("signature").onchange = showInputs;
  $("signature-label").hidden = names.length < 2;
  showInputs();
  return { run };
}
