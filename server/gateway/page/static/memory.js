// What outlives a reload or a step back. It belongs to the tab, so a shared computer keeps no text or key.

export function recall(name, otherwise) {
  try {
    return JSON.parse(sessionStorage.getItem(`t2x ${name}`)) ?? otherwise;
  } catch {
    return otherwise;
  }
}

export function remember(name, value) {
  try {
    sessionStorage.removeItem(`t2x ${name}`); // or a value too large to store would leave an older one
    sessionStorage.setItem(`t2x ${name}`, JSON.stringify(value));
  } catch {
    // Storage is full or forbidden; the page works without it.
  }
}

/** Gives a text box what it last held, and remembers what is typed. */
export function keepText(box, name) {
  box.value = recall(name, box.value);
  box.addEventListener("input", () => remember(name, box.value));
}

export function setText(box, text) {
  box.value = text;
  box.dispatchEvent(new Event("input"));
}
