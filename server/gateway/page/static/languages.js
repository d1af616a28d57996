// The translator's two lists of languages. Models that name no languages have none.

import { $, fillSelect } from "./dom.js";
import { recall, remember } from "./memory.js";

const DETECT = "auto";

/** `onChange` is told whether the change was a swap. */
export function languageLists({ models, languages: names }, onChange) {
  const listOf = (side) =>
    [...new Set(models.flatMap((model) => model[side]))]
      .map((tag) => [tag, names[tag]])
      .sort(([, one], [, other]) => one.localeCompare(other));
  const [sources, targets] = [listOf("sources"), listOf("targets")];
  const has = (list, tag) => list.some(([listed]) => listed === tag);
  let detected;

  const chosen = () => (targets.length ? { source: $("source").value, target: $("target").value } : {});
  const source = () => ($("source").value === DETECT ? detected : $("source").value);

  /** `tag` is the language that the last text was found to be in, if any. */
  function showDetected(tag) {
    detected = tag;
    const open = sources.length ? "Detect language" : "The model's language";
    $("source").options[0].text = tag in names ? `${names[tag]} (detected)` : open;
    $("swap").disabled = !(has(sources, $("target").value) && has(targets, source()));
  }

  function changed(isSwap) {
    remember("languages", chosen());
    showDetected(detected);
    onChange(isSwap);
  }

  const kept = recall("languages", {});
  fillSelect($("source"), [[sources.length ? DETECT : "", ""], ...sources], kept.source);
  fillSelect($("target"), targets, has(targets, kept.target) ? kept.target : models[0].target);
  $("languages").hidden = !targets.length;
  $("source").onchange = $("target").onchange = () => changed(false);
  $("swap").onclick = () => {
    [$("source").value, $("target").value] = [$("target").value, source()];
    changed(true);
  };
  showDetected();

  /** The model whose options to offer until the gateway has routed a text. */
  function likelyModel() {
    const able = models.filter((model) => model.targets.includes($("target").value));
    return able.find((model) => model.sources.includes(source())) ?? able[0] ?? models[0];
  }

  return { chosen, showDetected, likelyModel };
}
