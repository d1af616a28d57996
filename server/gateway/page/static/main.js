// Loads the list of models, shows the chosen one's view, and runs that view when the form is sent.
//
// A view is a function of the choice that picker.js makes. It fills its template in, and returns
// `run(signal)` and, if it takes files, `drop(files)`.

import { chatView } from "./chat.js";
import { $ } from "./dom.js";
import { call } from "./gateway.js";
import { manageKey } from "./key.js";
import { showOptions } from "./options.js";
import { hidePanels } from "./panels.js";
import { offerModels } from "./picker.js";
import { translatorView } from "./translator.js";
import { stopWork, work } from "./work.js";
import { wrappedView } from "./wrapped.js";

const VIEWS = { translation: translatorView, generation: chatView, wrapped: wrappedView };
let catalog, view;

const fetchCatalog = (signal) => call({ path: "ui/models" }, signal);

function useCatalog(fetched) {
  catalog = fetched;
  offerModels(catalog, showView, () => {
    stopWork();
    $("error").hidden = true;
  });
}

function showView(choice) {
  $("view").replaceChildren($(`${choice.task}-view`).content.cloneNode(true));
  hidePanels();
  showOptions(choice.task, []);
  view = VIEWS[choice.task](choice);
}

async function start(signal) {
  useCatalog(await fetchCatalog(signal));
  if (matchMedia("(pointer: fine)").matches)
    $("view").querySelector("textarea")?.focus({ preventScroll: true });
}

async function run(signal) {
  for (const id of ["answer", "run"]) $(id).scrollIntoView({ block: "nearest" });
  // The gateway may have been restarted, or its model server given another version, since the form was built.
  const fetched = await fetchCatalog(signal);
  if (JSON.stringify(fetched) !== JSON.stringify(catalog)) {
    useCatalog(fetched);
    const names = fetched.models.map(({ name, about }) => `${name} (${about})`).join(", ");
    throw new Error(
      `The gateway's models have changed: it now serves ${names}. Check the form, and try again.`,
    );
  }
  await view.run(signal);
  $("answer").scrollIntoView({ block: "nearest" });
}

$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  work(run);
});
$("form").addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) $("form").requestSubmit();
});

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!view?.drop || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") view.drop(event.dataTransfer.files);
  });
}

manageKey(() => work(start));
work(start);
