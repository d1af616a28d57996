// The form of a model's options. An empty number is the model's own value, which its placeholder shows.

import { $, element, field, fillSelect } from "./dom.js";
import { glossaryField } from "./glossary.js";
import { recall, remember } from "./memory.js";
import { WHILE_SAMPLING, implied, settle } from "./search.js";

const GROUPS = {
  Text: ["glossary", "system", "num_generate", "format", "prefix", "stop"],
  Search: [
    "beam_size",
    "n_best",
    "min_length",
    "max_length",
    "length_norm",
    "repetition_penalty",
    "no_repeat_ngram_size",
  ],
  Sampling: ["temperature", "top_k", "top_p", "seed"],
  Other: [],
};

let task, options;
let typed; // by name, the text of each option that the user has changed; all models of a task share it

export function showOptions(newTask, newOptions) {
  if (newOptions === options) return;
  [task, options, typed] = [newTask, newOptions, recall(`${newTask} options`, {})];
  build();
}

/** See `settle`. */
export const settledOptions = () => settle(options, chosen());

function chosen() {
  const set = options.filter(({ name }) => name in typed);
  return Object.fromEntries(set.map((option) => [option.name, valueOf(option, typed[option.name])]));
}

function valueOf({ type }, text) {
  if (type === "str") return text;
  if (type === "bool") return text === "true";
  // A seed may have more digits than a JavaScript number keeps.
  const isLong = type === "int" && /^\d+$/.test(text) && !Number.isSafeInteger(Number(text));
  return isLong ? JSON.rawJSON(BigInt(text).toString()) : Number(text);
}

const isNumber = ({ type }) => type === "int" || type === "float";
const startText = (option) => (isNumber(option) ? "" : String(option.start ?? ""));

function build() {
  const order = Object.values(GROUPS).flat();
  const groupOf = ({ name }) => Object.keys(GROUPS).find((title) => GROUPS[title].includes(name)) ?? "Other";
  const sorted = options.toSorted((one, other) => order.indexOf(one.name) - order.indexOf(other.name));
  const groups = Object.keys(GROUPS).flatMap((title) => {
    const fields = sorted.filter((option) => groupOf(option) === title).map(fieldFor);
    return fields.length ? [element("fieldset", {}, element("legend", {}, title), ...fields)] : [];
  });
  $("options").replaceChildren(...groups);
  $("options-panel").hidden = !options.length;
  showEffects();
}

function fieldFor(option) {
  const text = typed[option.name] ?? startText(option);
  if (option.name === "glossary") return glossaryField(text, (changed) => change(option, changed));
  const control = Object.assign(controlFor(option, text), { name: option.name });
  control.oninput = control.onchange = () =>
    change(option, option.type === "bool" ? String(control.checked) : control.value);
  return field(option.name, control, option.help);
}

function controlFor(option, value) {
  if (option.type === "bool") return element("input", { type: "checkbox", checked: value === "true" });
  if (isNumber(option)) {
    return element("input", {
      type: "number",
      min: option.minimum,
      max: option.maximum,
      step: option.type === "int" ? 1 : "any",
    });
  }
  if (!option.choices) return element("input", { value, dir: "auto" });
  const select = element("select");
  fillSelect(
    select,
    option.choices.map((choice) => [choice, choice]),
    value,
  );
  return select;
}

function change(option, text) {
  if (text === startText(option)) delete typed[option.name];
  else typed[option.name] = text;
  remember(`${task} options`, typed);
  showEffects();
}

/** Makes each number show the value that will be used, which may follow from another option. */
function showEffects() {
  const { isSampling, values } = implied(options, chosen());
  for (const { name, start, help } of options.filter(isNumber)) {
    const input = $("form").elements[name];
    input.disabled = isSampling && name in WHILE_SAMPLING;
    input.placeholder = values[name] ?? start ?? "not set";
    if (input !== document.activeElement) input.value = input.disabled ? "" : (typed[name] ?? "");
    $(`${input.id}-help`).textContent = input.disabled
      ? "not used while sampling; temperature 0 turns sampling off"
      : help;
  }
  $("options-count").textContent = Object.keys(chosen()).join(", ");
}

$("reset").onclick = () => {
  remember(`${task} options`, (typed = {}));
  build();
};
// The browser can point at a wrong value only if it is shown.
$("options").addEventListener("invalid", () => ($("options-panel").open = true), true);
