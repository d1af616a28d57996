// The view for a language model, which streams from the gateway's OpenAI API. A model with a chat template
// holds a conversation; any other continues each text by itself.

import { Conversation } from "./conversation.js";
import { $ } from "./dom.js";
import { asJson, events } from "./gateway.js";
import { keepText, setText } from "./memory.js";
import { settledOptions, showOptions } from "./options.js";
import { offerCurl } from "./panels.js";
import { startOf } from "./search.js";

const SYSTEM = { name: "system", type: "str", start: "", help: "instructions that open the conversation" };
const CHAT = { button: "Send", label: "Your message", hint: "Say something to start the conversation." };
const CONTINUATION = {
  button: "Continue",
  label: "The start of a text",
  hint: "This model continues a text.",
};
const ENDINGS = { length: "cut short; num_generate sets the length", stop: "" };
const HOTTEST = 2; // the highest temperature in OpenAI's API

export function chatView({ task, models: [model] }) {
  const { button, label, hint } = model.can_chat ? CHAT : CONTINUATION;
  const box = $("text");
  const conversation = new Conversation($("results"), `conversation ${model.name} ${model.about}`);

  async function run(signal) {
    const [text, earlier] = [box.value, conversation.messages];
    const { sent, inWords } = settledOptions();
    const message = { role: "user", content: text };
    const reply = { role: "assistant", content: "" };
    const { path, body } = model.can_chat
      ? chat(model, [...earlier, message], sent)
      : completion(model, text, sent);
    conversation.add(model.can_chat ? [message, reply] : [{ ...reply, start: text }]);
    if (model.can_chat) setText(box, "");
    offerCurl([{ path, body: asJson(body) }]);

    let [hasBegun, ending] = [false, "stopped early"];
    try {
      for await (const { choices } of events({ path, body: asJson({ ...body, stream: true }) }, signal)) {
        const [{ delta, text: piece, finish_reason }] = choices;
        conversation.write(delta?.content ?? piece ?? "");
        [hasBegun, ending] = [true, ENDINGS[finish_reason] ?? ending];
      }
    } finally {
      if (hasBegun) conversation.finish([inWords, ending].filter(Boolean).join(" · "));
      else takeBack(text, earlier.length);
    }
  }

  /** A message that got no reply goes back into the box, to be sent again. */
  function takeBack(text, earlierTurns) {
    conversation.keepFirst(earlierTurns);
    if (!box.value) setText(box, text);
  }

  $("run").textContent = button;
  $("results").dataset.hint = hint;
  Object.assign(box, {
    ariaLabel: label,
    placeholder: label,
    required: model.can_chat,
    onkeydown: sendOnEnter,
  });
  keepText(box, "message");
  $("clear").onclick = () => {
    conversation.keepFirst(0);
    offerCurl([]);
    box.focus();
  };
  const capped = (option) => (option.name === "temperature" ? { ...option, maximum: HOTTEST } : option);
  showOptions(task, [...(model.can_chat ? [SYSTEM] : []), ...model.options.map(capped)]);
  return { run };
}

function sendOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.stopPropagation();
  if ($("stop").hidden) $("form").requestSubmit();
}

function chat(model, messages, { system, ...options }) {
  const all = system ? [{ role: "system", content: system }, ...messages] : messages;
  return { path: "v1/chat/completions", body: { ...parameters(model, options), messages: all } };
}

function completion(model, prompt, options) {
  const num_generate = startOf(model.options, "num_generate"); // OpenAI's default is not the model's
  return { path: "v1/completions", body: { ...parameters(model, { num_generate, ...options }), prompt } };
}

function parameters(model, { num_generate, ...options }) {
  const temperature = startOf(model.options, "temperature"); // OpenAI's default is not the model's
  return { model: model.name, max_tokens: num_generate, temperature, ...options };
}
