// Translates a text or a file. A `job` is {choice, source, target, signal}, and an answer is data to show.

import { inspectRequest } from "./attention.js";
import { asJson, call, post, predict, predictRequest } from "./gateway.js";
import { glossaryWarnings } from "./glossary.js";
import { settledOptions, showOptions } from "./options.js";
import { queryString } from "./search.js";

/** The gateway finds the models. Each is called as on a model server, so the curl lines work there too. */
export async function translateText(text, { choice, source, target, signal }) {
  const route = await post("ui/route", { text, source, target, model: choice.pinned }, signal);
  const answer = { results: [{ text }], warnings: [], requests: [], inspect: null, detected: route.detected };
  if (!route.legs.length) {
    const advice = route.detected ? " If it is not, choose its language." : "";
    return { ...answer, caption: `The text is already in ${route.languages[0]}.${advice}` };
  }

  const legs = route.legs.map((leg) => ({
    ...leg,
    model: choice.models.find(({ name }) => name === leg.model),
  }));
  const last = legs.at(-1);
  showOptions(choice.task, last.model.options);
  const { sent, inWords } = settledOptions();
  for (const leg of legs) {
    // The options are for the model that writes the answer, but markup must be kept all the way.
    const options = { ...leg.options, ...(leg === last ? sent : sent.format && { format: sent.format }) };
    const sentence = answer.results[0].text;
    const request = predictRequest(leg.model, "translate", { sentence, options: queryString(options) });
    const row = await predict(request, signal);
    if (!row.count) throw new Error("The options rule out every translation; loosen them.");
    answer.results = row.translations
      .slice(0, row.count)
      .map((each, rank) => ({ text: each, score: row.scores[rank] }));
    answer.warnings.push(...warningsOf(row));
    answer.requests.push(request);
    answer.inspect = inspectRequest(leg.model, sentence, options);
  }
  answer.warnings.push(...glossaryWarnings(sent.glossary ?? "", answer.results[0].text));
  const models = choice.name ? "" : legs.map(({ model }) => model.name).join(", then ");
  return { ...answer, caption: caption(route.languages, models, inWords) };
}

export async function translateFile(file, { choice, source = "", target = "", signal }) {
  // Or the upload would fail as if the gateway were down.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${file.name} is a folder, or has changed since you chose it; choose a file again.`);
    });
  const { sent, inWords } = settledOptions();
  const body = new FormData();
  const fields = {
    file,
    source,
    target,
    model: choice.pinned,
    options: asJson({ ...sent, n_best: undefined }),
  };
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  const { name, base64, summary, warnings, languages, detected } = await call(
    { path: "ui/file", body },
    signal,
  );
  const download = new File([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], name, {
    type: "application/octet-stream",
  });
  return { download, warnings, detected, caption: caption(languages, summary, "seed" in sent && inWords) };
}

function warningsOf({ warnings = "", truncated }) {
  const cut = truncated ? ["The length limit cut the translation short."] : [];
  return [...warnings.split("\n").filter(Boolean), ...cut];
}

const caption = (languages, ...facts) => [languages.join(" → "), ...facts].filter(Boolean).join(" · ");
