// Attention as a table for each sentence.

import { element } from "./dom.js";
import { predict, predictRequest } from "./gateway.js";
import { queryString } from "./search.js";

const MOST_CHARACTERS = 2000; // a map grows with the square of the length
const MOST_CELLS = 40000;

/** The call that shows how `model` translates `text` with these options. */
export function inspectRequest(model, text, options) {
  if (!model.shows_attention) return null;
  const row = { sentence: text, options: queryString({ ...options, attention: true }) };
  return text.length > MOST_CHARACTERS ? { isTooLong: true } : predictRequest(model, "inspect", row);
}

export async function attentionMaps(request, rank) {
  if (request.isTooLong) return [`Attention is drawn for texts of up to ${MOST_CHARACTERS} characters.`];
  const { sentences } = JSON.parse((await predict(request)).details);
  const maps = sentences
    .filter(({ hypotheses }) => hypotheses.length)
    .map(({ source_tokens, hypotheses }) => map(source_tokens, hypotheses[rank] ?? hypotheses.at(-1)));
  return maps.length ? maps : ["The model was given nothing to translate."];
}

function map(sourceTokens, { text, tokens, attention }) {
  if (sourceTokens.length * tokens.length > MOST_CELLS)
    return element("p", {}, "This sentence is too long to draw.");
  const heading = (scope, token) => element("th", { scope }, element("span", {}, token));
  const rows = tokens.map((token, step) => {
    // Over a long sentence every weight is small, so colours are relative to the row's largest.
    const largest = Math.max(...attention[step]) || 1;
    const cells = attention[step].map((weight, place) => {
      const cell = element("td", { title: `${token} ← ${sourceTokens[place]}: ${weight.toFixed(2)}` });
      cell.style.setProperty("--strength", `${Math.round((100 * weight) / largest)}%`);
      return cell;
    });
    return element("tr", {}, heading("row", token), ...cells);
  });
  const head = element("tr", {}, element("td"), ...sourceTokens.map((token) => heading("col", token)));
  const table = element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows));
  table.style.setProperty("--columns", sourceTokens.length);
  return element(
    "div",
    { className: "map card", tabIndex: 0, role: "region", "aria-label": `Attention for ${text}` },
    table,
  );
}
