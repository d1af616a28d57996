// The view for translation models: text or a file on the left, and its translation on the right.

import { $, copyOnClick, element, showWarnings } from "./dom.js";
import { languageLists } from "./languages.js";
import { keepText, recall, remember, setText } from "./memory.js";
import { showOptions } from "./options.js";
import { offerAttention, offerCurl } from "./panels.js";
import { translateFile, translateText } from "./translation.js";
import { stopWork, work } from "./work.js";

const NO_ANSWER = { results: [], warnings: [], caption: "", requests: [], inspect: null };

export function translatorView(choice) {
  const answerName = `translation by ${choice.models.map(({ about }) => about)}`;
  const chosenText = () => $("results").querySelector(":checked + .text");
  let file;

  const languages = languageLists(choice, (isSwap) => {
    if (isSwap && chosenText()) setText($("text"), chosenText().textContent);
    showOptions(choice.task, languages.likelyModel().options);
    if (file || $("text").value) $("form").requestSubmit();
  });

  function show(parts) {
    const answer = { ...NO_ANSWER, ...parts };
    if (!file) remember(answerName, answer);
    languages.showDetected(answer.detected);
    showAnswer(answer);
  }

  function useFile(chosen) {
    stopWork();
    file = chosen;
    $("text").hidden = $("text").disabled = Boolean(file);
    $("chosen-file").hidden = !file;
    $("file-name").textContent = file?.name;
    $("file").value = ""; // so that the same file can be chosen again
    show(NO_ANSWER);
    $(file ? "run" : "text").focus();
    if (file) $("form").requestSubmit();
  }

  async function run(signal) {
    const job = { choice, ...languages.chosen(), signal };
    try {
      show(await (file ? translateFile(file, job) : translateText($("text").value, job)));
    } catch (error) {
      if (!signal.aborted) show(NO_ANSWER); // the last answer would pass for this one
      throw error;
    }
  }

  function drop(files) {
    if (files.length === 1) useFile(files[0]);
    else work(() => Promise.reject(new Error(`That is ${files.length} files; drop one at a time.`)));
  }

  keepText($("text"), "text");
  copyOnClick($("copy-result"), chosenText);
  $("choose-file").onclick = () => $("file").click();
  $("file").onchange = () => useFile($("file").files[0]);
  $("remove-file").onclick = () => useFile(undefined);
  show(recall(answerName, NO_ANSWER));
  showOptions(choice.task, languages.likelyModel().options);
  return { run, drop };
}

function showAnswer({ results, download, warnings, caption, requests, inspect }) {
  const rows = results.map(({ text, score }, rank) => {
    const isAlone = results.length === 1;
    const onchange = () => offerAttention(inspect, rank);
    const radio = element("input", {
      type: "radio",
      name: "result",
      checked: rank === 0,
      hidden: isAlone,
      onchange,
    });
    const title = "The model's score; higher is better";
    const note = element(
      "span",
      { className: "score quiet", title, hidden: isAlone },
      score?.toFixed(3) ?? "",
    );
    return element(
      "label",
      { className: "result" },
      radio,
      element("span", { className: "text", dir: "auto" }, text),
      note,
    );
  });
  $("results").replaceChildren(...rows);
  showDownload(download);
  showWarnings(warnings);
  $("hint").hidden = Boolean(caption);
  $("caption").textContent = caption;
  $("copy-result").hidden = !rows.length;
  offerAttention(inspect, 0);
  offerCurl(requests);
}

function showDownload(file) {
  const link = $("download");
  URL.revokeObjectURL(link.href);
  link.hidden = !file;
  if (file)
    Object.assign(link, {
      href: URL.createObjectURL(file),
      download: file.name,
      textContent: `Download ${file.name}`,
    });
}
