// A chat's turns, as they are shown and remembered. A turn is {role, content}. The model's also have a `note`
// on how they were made, and the `start` that they continue, if any.

import { element } from "./dom.js";
import { recall, remember } from "./memory.js";

const NEAR_END_PIXELS = 40;

export class Conversation {
  #log;
  #name;
  #turns;

  /** `log` is the element to fill, and `name` what the turns are remembered by. */
  constructor(log, name) {
    [this.#log, this.#name, this.#turns] = [log, name, recall(name, [])];
    this.#show(this.#turns);
  }

  get messages() {
    return this.#turns.map(({ role, content }) => ({ role, content }));
  }

  add(turns) {
    this.#turns.push(...turns);
    this.#show(turns);
  }

  /** Adds to the last turn. */
  write(piece) {
    this.#turns.at(-1).content += piece;
    this.#changeLast((shown) => shown.firstChild.append(piece));
  }

  /** Gives the last turn its note. Until then it is shown as being written. */
  finish(note) {
    this.#turns.at(-1).note = note;
    this.#changeLast((shown) => shown.replaceWith(bubble(this.#turns.at(-1))));
  }

  keepFirst(count) {
    this.#turns.splice(count);
    while (this.#log.children.length > count) this.#log.lastChild.remove();
    this.#remember();
  }

  #show(turns) {
    this.#log.append(...turns.map(bubble));
    this.#log.scrollTop = this.#log.scrollHeight;
    this.#remember();
  }

  /** The log follows the text, unless the reader has scrolled away from its end. */
  #changeLast(change) {
    const log = this.#log;
    const isFollowing = log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_END_PIXELS;
    change(log.lastChild);
    if (isFollowing) log.scrollTop = log.scrollHeight;
    this.#remember();
  }

  /** A reload ends a reply that is being written. */
  #remember() {
    const ended = (turn) => (isBeingWritten(turn) ? { ...turn, note: "stopped early" } : turn);
    remember(this.#name, this.#turns.map(ended));
  }
}

const isBeingWritten = ({ role, note }) => role === "assistant" && !note;

function bubble(turn) {
  const { role, start = "", content, note = "" } = turn;
  const opening = element("span", { className: "start" }, start);
  const speaker = role === "user" ? "You" : "The model";
  return element(
    "article",
    { className: `turn ${role}`, "aria-label": speaker, "aria-busy": isBeingWritten(turn) },
    element("div", { className: "text", dir: "auto" }, opening, content),
    element("p", { className: "quiet" }, note),
  );
}
