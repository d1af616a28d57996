// The header's choice of a task and a model.

import { $, element, fillSelect } from "./dom.js";
import { recall, remember } from "./memory.js";

const TASK_NAMES = { translation: "Translate", generation: "Chat", wrapped: "Call a model" };

/**
 * Calls `show` with the choice now, and `leave` and then `show` at each change.
 *
 * A choice is {task, name, pinned, models, languages}: one model, or with the name "" all that name their
 * languages. `pinned` is the model to ask the gateway for, or "" where it may pick one by language.
 */
export function offerModels(catalog, show, leave) {
  const tasks = Object.keys(TASK_NAMES).filter((task) => catalog.models.some((model) => model.task === task));

  function choose(task, name) {
    const choices = choicesFor(task, catalog);
    const choice = choices.find((each) => each.name === name) ?? choices[0];
    remember("task", task);
    remember(`${task} model`, choice.name);
    for (const button of $("tasks").children) button.setAttribute("aria-current", button.value === task);
    fillSelect(
      $("model"),
      choices.map((each) => [each.name, each.name || "Chosen by language"]),
      choice.name,
    );
    $("model").onchange = () => change(task, $("model").value);
    $("model-label").hidden = choices.length < 2;
    $("about").textContent = choice.name ? choice.models[0].about : "";
    show(choice);
  }

  function change(task, name) {
    leave();
    choose(task, name);
  }

  const button = (task) =>
    element(
      "button",
      { value: task, onclick: () => change(task, recall(`${task} model`)) },
      TASK_NAMES[task],
    );
  $("tasks").replaceChildren(...tasks.map(button));
  $("tasks").hidden = tasks.length < 2;
  const task = tasks.find((each) => each === recall("task")) ?? tasks[0];
  choose(task, recall(`${task} model`));
}

function choicesFor(task, { models, languages }) {
  const own = models.filter((model) => model.task === task);
  const routable = own.filter((model) => model.sources.length && model.targets.length);
  const choice = (name, pinned, among) => ({ task, name, pinned, models: among, languages });
  if (own.length === 1) return [choice(own[0].name, routable.length ? "" : own[0].name, own)];
  const byName = own.map((model) => choice(model.name, model.name, [model]));
  return routable.length > 1 ? [choice("", "", routable), ...byName] : byName;
}
