// Text from the user or the model enters the page only through textContent, never as markup.

const MAIN_OPTIONS = {
  translation: ["source_lang", "target_lang", "beam_size", "n_best"],
  generation: ["num_generate", "temperature"],
};
const LONGEST_MAPPED_TEXT = 2000; // characters; an attention map grows with the square of the length
const MOST_MAPPED_CELLS = 40000;

const $ = (id) => document.getElementById(id);
const fields = new Map(); // option name to {option, input}
let model;
let latestRun = 0;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function call(path, body) {
  const request = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, request).catch(() => {
    throw new Error("The gateway does not answer; check that it is running.");
  });
  const answer = await response.json().catch(() => ({ error: `The gateway answered ${response.status}.` }));
  if (answer.error) throw new Error(answer.error);
  return answer;
}

async function predict(request) {
  const [row] = (await call(model.predict_path, request)).predictions;
  if (row.error) throw new Error(row.error);
  return row;
}

// The form

function inputFor(option) {
  const value = option.value ?? "";
  const placeholder = option.default === null ? "not set" : "";
  if (option.type === "bool") return element("input", { type: "checkbox", checked: option.value });
  if (option.choices) {
    return element("select", {}, ...option.choices.map((choice) => new Option(choice, choice, false, choice === value)));
  }
  if (option.name === "glossary") return element("textarea", { rows: 2, value });
  if (option.type === "str") return element("input", { value, placeholder });
  const step = option.type === "int" ? 1 : "any";
  return element("input", { type: "number", min: option.minimum, max: option.maximum, step, value, placeholder });
}

function labelled(name, input, help) {
  return element("label", {}, element("span", {}, name), input, element("small", { className: "quiet" }, help));
}

function addField(option) {
  const input = Object.assign(inputFor(option), { name: option.name, required: option.required });
  const isMain = MAIN_OPTIONS[model.description.task].includes(option.name) && option.value !== null;
  $(isMain ? "main-options" : "more-options").append(labelled(option.name, input, option.help));
  if (!isMain) $("more").hidden = false;
  fields.set(option.name, { option, input });
}

// A wrapped model has no options. Its form has a box for one row of each input of the chosen signature.

const isText = ({ type, shape }) => type === "string" && (shape ?? [null]).length <= 1;

function exampleRow({ type, shape }) {
  const one = { string: "", bool: false }[type] ?? 0;
  const sizes = (shape ?? []).slice(1).map((size) => size ?? 1);
  if (sizes.reduce((all, size) => all * size, 1) > 1000) return [];
  return sizes.reduceRight((inner, size) => Array(size).fill(inner), one);
}

function showInputs() {
  const inputs = Object.entries(model.signatures[$("signature").value]).map(([name, spec]) => {
    const value = isText(spec) ? "" : JSON.stringify(exampleRow(spec));
    const shape = (spec.shape ?? []).slice(1).map((size) => size ?? "any");
    const help = isText(spec) ? "text" : `${spec.type}${shape.length ? ` [${shape.join(", ")}]` : ""}, as JSON`;
    return labelled(name, element("textarea", { name, value, rows: isText(spec) ? 4 : 1, dir: "auto" }), help);
  });
  $("inputs").replaceChildren(...inputs);
}

function offerSignatures() {
  const names = Object.keys(model.signatures);
  $("signature").append(...names.map((name) => new Option(name, name, false, name === model.default_signature)));
  $("signature").addEventListener("change", showInputs);
  $("signature-label").hidden = names.length < 2;
  $("text").hidden = $("text-label").hidden = true;
  showInputs();
}

function typedRow(signature) {
  const read = ({ name, value }) => {
    try {
      return [name, isText(model.signatures[signature][name]) ? value.toWellFormed() : JSON.parse(value)];
    } catch {
      throw new Error(`${name} is not valid JSON; write a number, true, false or a list such as [1, 2].`);
    }
  };
  return Object.fromEntries([...$("inputs").querySelectorAll("textarea")].map(read));
}

function chosenOptions() {
  const chosen = {};
  for (const [name, { option, input }] of fields) {
    const value = String(option.type === "bool" ? input.checked : input.value);
    const isUnset = value === "" && option.type !== "str";
    if (!isUnset && value !== String(option.default ?? "")) chosen[name] = value;
  }
  return chosen;
}

function queryString(options) {
  return Object.entries(options).map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join("&");
}

// Each kind of export: its request, and its answer as a list of {text, score}

const request = (signature, row) => ({ signature_name: signature, instances: [row] });

const TASKS = {
  translation: {
    button: "Translate",
    request: (sentence, options) => request("translate", { sentence, options: queryString(options) }),
    results: (row) => row.translations.slice(0, row.count).map((text, rank) => ({ text, score: row.scores[rank] })),
  },
  generation: {
    button: "Generate",
    request: (text, { num_generate, ...options }) =>
      request("sample", { start_string: text, num_generate: Number(num_generate), options: queryString(options) }),
    results: (row) => [{ text: row.text }],
  },
  wrapped: {
    button: "Run",
    request: () => request($("signature").value, typedRow($("signature").value)),
    results: (row) =>
      Object.entries(row).map(([name, value]) => ({ name, text: typeof value === "string" ? value : JSON.stringify(value) })),
  },
};

// The answer

function showResults(results, onChoice) {
  const items = results.map(({ text, score, name }, rank) => {
    const radio = element("input", { type: "radio", name: "result", checked: rank === 0, hidden: results.length < 2 || name });
    radio.addEventListener("change", () => onChoice(rank));
    const note = element("span", { className: "score quiet", textContent: name ?? (score === undefined ? "" : (score?.toFixed(3) ?? "no score")) });
    return element("li", {}, element("label", {}, radio, element("span", { className: "text", dir: "auto", textContent: text }), note));
  });
  $("results").replaceChildren(...items);
  $("score-heading").hidden = results[0]?.score === undefined;
  $("results-section").hidden = false;
}

function attentionMap(sourceTokens, { tokens, attention }) {
  if (sourceTokens.length * tokens.length > MOST_MAPPED_CELLS) {
    return element("p", { className: "quiet", textContent: "This sentence is too long to draw." });
  }
  const heading = (token) => element("th", { scope: "col" }, element("span", { textContent: token }));
  const rows = tokens.map((token, step) => {
    const cells = attention[step].map((weight, place) => {
      const cell = element("td", { title: `${token} ← ${sourceTokens[place]}: ${weight.toFixed(2)}` });
      cell.style.background = `color-mix(in srgb, var(--accent) ${Math.round(weight * 100)}%, Canvas)`;
      return cell;
    });
    return element("tr", {}, element("th", { scope: "row", textContent: token }), ...cells);
  });
  const head = element("thead", {}, element("tr", {}, element("td"), ...sourceTokens.map(heading)));
  return element("table", {}, head, element("tbody", {}, ...rows));
}

function showAttention(sentences, rank) {
  const maps = sentences
    .filter(({ hypotheses }) => hypotheses.length)
    .map(({ source_tokens, hypotheses }) => attentionMap(source_tokens, hypotheses[rank] ?? hypotheses[0]));
  $("attention").replaceChildren(...maps);
  $("attention-section").hidden = !maps.length;
}

async function inspect(sentence, options) {
  if (sentence.length > LONGEST_MAPPED_TEXT) throw new Error(`it is drawn for up to ${LONGEST_MAPPED_TEXT} characters.`);
  const row = await predict(request("inspect", { sentence, options: queryString({ ...options, attention: true }) }));
  return JSON.parse(row.details).sentences;
}

async function answer(isLatest) {
  const task = TASKS[model.description.task];
  const text = $("text").value.toWellFormed();
  const options = chosenOptions();
  // With a seed, the attention map and the curl line belong to the very sample that is shown.
  if (Number(fields.get("temperature")?.input.value) > 0 && !fields.get("seed").input.value) {
    options.seed = Math.floor(Math.random() * 2 ** 31);
  }
  const body = task.request(text, options);
  const [row, curl] = await Promise.all([predict(body), call("/ui/curl", body)]);
  const notes = row.truncated ? ["The length limit cut the output."] : [];
  const noMap = (error) => (notes.push(`No attention map: ${error.message}`), []);
  const sentences = model.description.task === "translation" && model.signatures.inspect ? await inspect(text, options).catch(noMap) : [];
  if (!isLatest()) return;
  showResults(task.results(row), (rank) => showAttention(sentences, rank));
  showAttention(sentences, 0);
  $("curl").textContent = curl.line;
  $("copy").textContent = "Copy";
  $("curl-section").hidden = false;
  $("status").textContent = notes.join(" ");
}

function showError(error) {
  for (const section of document.querySelectorAll("section")) section.hidden = true;
  $("status").textContent = "";
  $("hint").hidden = true;
  Object.assign($("error"), { textContent: error.message, hidden: false });
}

async function run(event) {
  event.preventDefault();
  const thisRun = ++latestRun;
  const isLatest = () => thisRun === latestRun;
  $("error").hidden = $("hint").hidden = true;
  $("status").textContent = "Working…";
  await answer(isLatest).catch((error) => isLatest() && showError(error));
  // On a narrow screen the answer is below the form.
  if (isLatest() && $("output").getBoundingClientRect().top > innerHeight * 0.6) $("output").scrollIntoView();
}

async function copyCurl() {
  getSelection().selectAllChildren($("curl"));
  // The clipboard API exists only on localhost and over HTTPS.
  const copied = await navigator.clipboard?.writeText($("curl").textContent).then(() => true, () => false);
  $("copy").textContent = copied || document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
}

async function start() {
  model = await call("/ui/model");
  const { source, toolkit, task, source_lang, target_lang, defaults, limits } = model.description;
  const languages = source_lang && target_lang && `${source_lang} → ${target_lang}`;
  $("model").textContent = [source, toolkit, languages].filter(Boolean).join(" · ");
  if (task === "generation") {
    const maximum = limits.max_num_generate;
    const value = defaults.num_generate ?? Math.min(100, maximum);
    addField({ name: "num_generate", type: "int", help: "tokens to add", minimum: 0, maximum, value, required: true });
    $("text-label").textContent = "The start of the text";
  }
  if (task === "wrapped") offerSignatures();
  model.options.forEach(addField);
  Object.assign($("run"), { textContent: TASKS[task].button, disabled: false });
  $("form").addEventListener("submit", run);
  $("form").addEventListener("invalid", () => ($("more").open = true), true);
  $("form").addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) $("form").requestSubmit();
  });
  $("copy").addEventListener("click", copyCurl);
}

start().catch(showError);
