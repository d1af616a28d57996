// The glossary as rows of two boxes. The model takes it as a line for each row, with a tab between the two.

import { element } from "./dom.js";

const HELP = "a term with no translation stays as it is; you can paste two columns from a spreadsheet";
const MOST_NAMED = 5;

const entriesOf = (text) =>
  text
    .split(/\r?\n/)
    .filter((line) => line.trim())
    .map((line) => line.split("\t"));

export function glossaryField(text, onChange) {
  const add = element("button", { type: "button", onclick: () => addRow().firstChild.focus() }, "Add a term");
  const rows = element("div", { className: "glossary", role: "group", "aria-label": "glossary" }, add);

  function changed() {
    const lines = [...rows.querySelectorAll(".term")].flatMap(({ children: [source, target] }) => {
      const [term, translation] = [source.value.trim(), target.value.trim()];
      source.setCustomValidity(translation && !term ? "Enter the term that this translates." : "");
      return term ? [`${term}\t${translation || term}`] : [];
    });
    onChange(lines.join("\n"));
  }

  function addRow([term = "", translation = ""] = []) {
    const box = (value, label, placeholder) =>
      element("input", { value, placeholder, dir: "auto", "aria-label": label });
    const source = box(term, "Term", "Term");
    const target = box(translation, "Its translation", "Translation");
    const remove = element("button", { type: "button", "aria-label": "Remove this term" }, "✕");
    const row = element("div", { className: "term", oninput: changed }, source, target, remove);
    remove.onclick = () => {
      row.remove();
      add.focus();
      changed();
    };
    source.onpaste = (event) => {
      const pasted = event.clipboardData.getData("text").trim();
      if (!/[\t\n]/.test(pasted)) return;
      event.preventDefault();
      entriesOf(pasted).forEach(addRow);
      if (source.value || target.value) changed();
      else remove.click();
    };
    add.before(row);
    return row;
  }

  (text ? entriesOf(text) : [[]]).forEach(addRow);
  return element(
    "div",
    { className: "field wide" },
    "glossary",
    rows,
    element("small", { className: "quiet" }, HELP),
  );
}

/** A term that the text lacks is ignored, and so is a pair typed into one box, such as "house = Villa". */
export function glossaryWarnings(glossary, translation) {
  const folded = (text) => text.normalize().toLowerCase().replace(/\s+/g, " ");
  const written = folded(translation);
  const unused = entriesOf(glossary).filter(([term, wanted]) => !written.includes(folded(wanted || term)));
  if (!unused.length) return [];
  const named = unused
    .slice(0, MOST_NAMED)
    .map(([term]) => `“${term}”`)
    .join(", ");
  const more = unused.length > MOST_NAMED ? ` and ${unused.length - MOST_NAMED} more` : "";
  const rule = "A term must be in the text, in the same case, with its translation in the second box.";
  return [`The glossary's ${named}${more} did not apply. ${rule}`];
}
