// The view for a language model, which streams from the gateway's OpenAI API. A model with a chat template holds
// a conversation; any other continues each text by itself.

import { $, element } from "./dom.js";
import { asJson, events } from "./gateway.js";
import { keepText, recall, remember, setText } from "./memory.js";
import { settledOptions, showOptions } from "./options.js";
import { offerCurl } from "./panels.js";

const SYSTEM = { name: "system", type: "str", start: "", help: "instructions that open the conversation" };
const CHAT = { button: "Send", label: "Your message", hint: "Say something to start the conversation." };
const CONTINUATION = { button: "Continue", label: "The start of a text", hint: "This model continues a text that you start." };
const HOTTEST = 2; // the highest temperature in OpenAI's API
const NEAR_END_PIXELS = 40;

export function chatView({ task, models: [model] }) {
  const { button, label, hint } = model.can_chat ? CHAT : CONTINUATION;
  const [log, box, turnsName] = [$("results"), $("text"), `conversation ${model.name} ${model.about}`];
  let turns = recall(turnsName, []); // each {role, content}; the model's also have `note`, and may have `start`

  function showTurns() {
    remember(turnsName, turns);
    log.replaceChildren(...turns.map(bubble));
    log.scrollTop = log.scrollHeight;
  }

  function add(turn) {
    turns.push(turn);
    remember(turnsName, turns);
    const shown = log.appendChild(bubble(turn));
    log.scrollTop = log.scrollHeight;
    return shown;
  }

  function requestFor(text, { system, num_generate, ...options }) {
    const earlier = [...(system ? [{ role: "system", content: system }] : []), ...turns];
    const messages = [...earlier, { role: "user", content: text }].map(({ role, content }) => ({ role, content }));
    const [path, input] = model.can_chat ? ["v1/chat/completions", { messages }] : ["v1/completions", { prompt: text }];
    // OpenAI's defaults for these two are not the model's.
    const start = (name) => model.options.find((option) => option.name === name)?.start;
    const max_tokens = num_generate ?? (model.can_chat ? undefined : start("num_generate"));
    return { path, body: { model: model.name, ...input, max_tokens, temperature: start("temperature"), ...options } };
  }

  async function run(signal) {
    const [text, own, before] = [box.value, turns, turns.length];
    const { sent, inWords } = settledOptions();
    const { path, body } = requestFor(text, sent);
    const reply = { role: "assistant", start: model.can_chat ? "" : text, content: "", note: "" };
    if (model.can_chat) {
      add({ role: "user", content: text });
      setText(box, "");
    }
    const shown = add(reply);
    shown.ariaBusy = true;
    let ending = "stopped early";
    try {
      for await (const { choices } of events({ path, body: asJson({ ...body, stream: true }) }, signal)) {
        const [{ delta, text: piece, finish_reason }] = choices;
        write(shown, reply, delta?.content ?? piece ?? "");
        if (finish_reason) ending = finish_reason === "length" ? "cut short; num_generate sets the length" : "";
      }
      offerCurl([{ path, body: asJson(body) }]);
    } catch (error) {
      if (!reply.content) { // the message goes back into the box, to be sent again
        own.splice(before);
        if (!box.value) setText(box, text);
        showTurns();
      }
      throw error;
    } finally {
      reply.note = [inWords, ending].filter(Boolean).join(" · ");
      shown.replaceWith(bubble(reply));
      log.scrollTop += NEAR_END_PIXELS;
      remember(turnsName, turns);
    }
  }

  function write(shown, reply, piece) {
    const isFollowing = log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_END_PIXELS;
    reply.content += piece;
    remember(turnsName, turns);
    shown.firstChild.append(piece);
    if (isFollowing) log.scrollTop = log.scrollHeight;
  }

  $("run").textContent = button;
  log.dataset.hint = hint;
  Object.assign(box, { ariaLabel: label, placeholder: label, required: model.can_chat });
  keepText(box, "message");
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    if ($("stop").hidden) $("form").requestSubmit();
  };
  $("clear").onclick = () => {
    $("stop").click();
    turns = [];
    showTurns();
    offerCurl([]);
    box.focus();
  };
  const options = model.options.map((each) => (each.name === "temperature" ? { ...each, maximum: HOTTEST } : each));
  showOptions(task, model.can_chat ? [SYSTEM, ...options] : options);
  showTurns();
  return { run };
}

function bubble({ role, start = "", content, note }) {
  const text = element("div", { className: "text", dir: "auto" }, element("span", { className: "start" }, start), content);
  const speaker = role === "user" ? "You" : "The model";
  return element("article", { className: `turn ${role}`, "aria-label": speaker }, text, element("p", { className: "quiet" }, note ?? ""));
}
