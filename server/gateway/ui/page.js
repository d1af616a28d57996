// Text from the user or the model enters the page only through textContent, never as markup.

const MAIN_OPTIONS = ["beam_size", "n_best", "max_length", "length_norm", "num_generate", "temperature"];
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
  if (option.type === "bool") return element("input", { type: "checkbox", checked: option.value });
  if (option.choices) {
    return element("select", {}, ...option.choices.map((choice) => new Option(choice, choice, false, choice === value)));
  }
  if (option.name === "glossary") return element("textarea", { rows: 2, value });
  if (option.type === "str") return element("input", { value });
  const step = option.type === "int" ? 1 : "any";
  return element("input", { type: "number", min: option.minimum, max: option.maximum, step, value });
}

function addField(option) {
  const input = Object.assign(inputFor(option), { name: option.name });
  const isMain = MAIN_OPTIONS.includes(option.name);
  $(isMain ? "main-options" : "more-options").append(element("label", { title: option.help }, option.name, input));
  if (!isMain) $("more").hidden = false;
  fields.set(option.name, { option, input });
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
      request("sample", { start_string: text, num_generate: Number(num_generate ?? 0), options: queryString(options) }),
    results: (row) => [{ text: row.text }],
  },
  wrapped: {
    button: "Run",
    request(text) {
      const names = model.inputs.serving_default;
      return request("serving_default", names.length === 1 ? { [names[0]]: text } : JSON.parse(text));
    },
    results: (row) =>
      Object.entries(row).map(([name, value]) => ({ name, text: typeof value === "string" ? value : JSON.stringify(value) })),
  },
};

// The answer

function showResults(results, onChoice) {
  const items = results.map(({ text, score, name }, rank) => {
    const radio = element("input", { type: "radio", name: "result", checked: rank === 0, hidden: score === undefined });
    radio.addEventListener("change", () => onChoice(rank));
    const note = element("span", { className: "score quiet", textContent: name ?? score?.toFixed(3) ?? "" });
    return element("li", {}, element("label", {}, radio, element("span", { className: "text", dir: "auto", textContent: text }), note));
  });
  $("results").replaceChildren(...items);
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
  const sentences = model.inputs.inspect ? await inspect(text, options).catch(noMap) : [];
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
  Object.assign($("error"), { textContent: error.message, hidden: false });
}

async function run(event) {
  event.preventDefault();
  const thisRun = ++latestRun;
  const isLatest = () => thisRun === latestRun;
  $("error").hidden = true;
  $("status").textContent = "Working…";
  await answer(isLatest).catch((error) => isLatest() && showError(error));
}

async function copyCurl() {
  getSelection().selectAllChildren($("curl"));
  // The clipboard API exists only on localhost and over HTTPS.
  const copied = await navigator.clipboard?.writeText($("curl").textContent).then(() => true, () => false);
  $("copy").textContent = copied || document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
}

async function start() {
  model = await call("/ui/model");
  const { source, toolkit, task, source_lang, target_lang, limits } = model.description;
  const languages = source_lang && target_lang && `${source_lang} → ${target_lang}`;
  $("model").textContent = [source, toolkit, languages].filter(Boolean).join(" · ");
  if (task === "generation") {
    const maximum = limits.max_num_generate;
    const help = "tokens to add";
    addField({ name: "num_generate", type: "int", help, minimum: 0, maximum, value: Math.min(100, maximum) });
  }
  if (task === "wrapped" && model.inputs.serving_default?.length > 1) {
    $("text-label").textContent = `A JSON object with ${model.inputs.serving_default.join(", ")}`;
  }
  model.options.forEach(addField);
  Object.assign($("run"), { textContent: TASKS[task].button, disabled: false });
  $("form").addEventListener("submit", run);
  $("form").addEventListener("invalid", () => ($("more").open = true), true);
  $("text").addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) $("form").requestSubmit();
  });
  $("copy").addEventListener("click", copyCurl);
}

start().catch(showError);
