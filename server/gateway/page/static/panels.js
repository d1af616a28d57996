// The attention and curl panels. Each costs a call, so it is filled only once it is open.

import { attentionMaps } from "./attention.js";
import { $, copyOnClick } from "./dom.js";
import { addressOf, call, hasKey } from "./gateway.js";
import { recall, remember } from "./memory.js";

const offers = new Map(); // by a panel's name, the function that gives its content, and whether it was called

function offer(name, load) {
  offers.set(name, { load, isLoaded: false });
  $(name).replaceChildren();
  $(`${name}-panel`).hidden = !load;
  fill(name);
}

async function fill(name) {
  const offered = offers.get(name);
  if (!offered?.load || offered.isLoaded || !$(`${name}-panel`).open) return;
  offered.isLoaded = true;
  $(name).textContent = "Loading…";
  const content = await offered.load().catch((error) => {
    offered.isLoaded = false; // opening the panel again tries again
    return [error.message];
  });
  if (offers.get(name) === offered) $(name).replaceChildren(...content);
}

export function hidePanels() {
  offer("attention", null);
  offer("curl", null);
}

/** `request` is a call of `inspect`, or null, and `rank` the number of the chosen translation. */
export function offerAttention(request, rank) {
  offer("attention", request && (() => attentionMaps(request, rank)));
}

/** A line for each of the requests, to the address at which the browser sees the gateway. */
export function offerCurl(requests) {
  const lineFor = async ({ path, body }) =>
    (await call({ path: `ui/curl?${new URLSearchParams({ url: addressOf(path) })}`, body })).line;
  $("curl-key").hidden = !hasKey();
  offer("curl", requests.length > 0 && (async () => [(await Promise.all(requests.map(lineFor))).join("\n")]));
}

copyOnClick($("copy"), () => $("curl"));
for (const name of ["options", "attention", "curl"]) {
  const panel = $(`${name}-panel`);
  panel.open = recall(`${name} open`, false);
  panel.ontoggle = () => {
    remember(`${name} open`, panel.open);
    fill(name);
  };
}
