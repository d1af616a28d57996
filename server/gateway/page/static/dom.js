// Text from the user or a model enters the page only as text nodes and properties, never as markup.

export const $ = (id) => document.getElementById(id);

/** Children that are strings become text. A property with a hyphen, such as aria-label, is an attribute. */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) made.setAttribute(name, value);
    else made[name] = value;
  }
  made.append(...children);
  return made;
}

let fieldCount = 0;

/** A control with its label, and its help as the control's description. */
export function field(name, control, help) {
  control.id = `field-${++fieldCount}`;
  control.setAttribute("aria-describedby", `${control.id}-help`);
  const label = element("label", { htmlFor: control.id }, name);
  const parts = control.type === "checkbox" ? [element("span", {}, control, label)] : [label, control];
  const small = element("small", { id: `${control.id}-help`, className: "quiet" }, help);
  return element("div", { className: "field" }, ...parts, small);
}

/** `choices` are pairs of a value and its label. Without `wanted` among them, the first is chosen. */
export function fillSelect(select, choices, wanted) {
  select.replaceChildren(
    ...choices.map(([value, label]) => new Option(label, value, false, value === wanted)),
  );
}

export function showWarnings(warnings) {
  $("warnings").replaceChildren(...warnings.map((warning) => element("li", {}, warning)));
}

/** Makes `button` copy the text of the element that `source` returns. */
export function copyOnClick(button, source) {
  button.onclick = async () => {
    // The clipboard API exists only on localhost and over HTTPS; elsewhere the selection is copied.
    const copied = await navigator.clipboard?.writeText(source().textContent).then(
      () => true,
      () => false,
    );
    if (!copied) getSelection().selectAllChildren(source());
    button.textContent = copied || document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
    setTimeout(() => (button.textContent = "Copy"), 3000);
  };
}
