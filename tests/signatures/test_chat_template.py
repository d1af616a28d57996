"""Reading and rendering chat templates."""

import json

import pytest

from t2x.exporter.errors import ExportError
from t2x.exporter.importers import ImportRequest, import_model
from t2x.exporter.model.chat_prompts import OneMessage
from t2x.signatures.chat import ESCAPE, ChatError, ChatTemplate
from t2x.signatures.description import Description
from tests.chat_model import END, START, TEMPLATE, chat_checkpoint
from tests.checkpoints import change_json

HELLO = [{"role": "user", "content": "Hello"}]
ROLE_TOKENS = ["bos_token", "eos_token", "unk_token"]
JOINED = "{% for message in messages %}{{ message.content | trim }}{% endfor %}"


def template_of(folder):
    return import_model(ImportRequest(source=str(folder))).chat


def test_each_place_where_a_checkpoint_keeps_its_template(tmp_path):
    folder = chat_checkpoint(tmp_path)
    found = template_of(folder)
    assert (found.source, found.variables) == (TEMPLATE, dict.fromkeys(ROLE_TOKENS, "<|endoftext|>"))
    assert set(found.control_tokens) == {START, END, "<|endoftext|>"}

    named = [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "usual"}]
    change_json(folder / "tokenizer_config.json", chat_template=named)
    assert template_of(folder).source == "usual"
    change_json(folder / "tokenizer_config.json", chat_template=7)
    with pytest.raises(ExportError, match=r"chat_template in tokenizer_config\.json is not text"):
        template_of(folder)
    # As an editor on Windows saves it.
    (folder / "chat_template.jinja").write_text(
        "{% if 1 %}\nä\n{% endif %}\nb\n", "utf-8-sig", newline="\r\n"
    )
    assert template_of(folder).render(HELLO) == "ä\nb"


def test_a_template_gets_the_special_tokens_that_transformers_takes(tmp_path):
    folder, source = chat_checkpoint(tmp_path), "{{ bos_token }},{{ eos_token }},{{ unk_token }}"
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    settings |= {"chat_template": source, "eos_token": END, "bos_token": None}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    # This older file counts only where the settings list no added tokens.
    (folder / "special_tokens_map.json").write_text('{"eos_token": "<|endoftext|>"}')
    assert template_of(folder).render(HELLO) == f",{END},<|endoftext|>"


def test_a_token_that_the_template_puts_together_is_a_control_token(tmp_path):
    source = "{% for each in messages %}{{ '<|' + each.role + '|>' + each.content }}{% endfor %}"
    folder = chat_checkpoint(tmp_path, source)
    ids = json.loads((folder / "tokenizer_config.json").read_text())["added_tokens_decoder"]
    added = {id_: {"content": text} for id_, text in zip(ids, ["<|system|>", "<name>"], strict=True)}
    change_json(folder / "tokenizer_config.json", added_tokens_decoder=added)
    assert set(template_of(folder).control_tokens) == {"<|system|>", "<|endoftext|>"}


def test_a_template_has_what_transformers_gives_it():
    source = (
        "{% for message in messages %}{% generation %}{{ message | tojson }}{% endgeneration %}{% break %}"
        "{% endfor %}{{ eos_token }}{{ tools is none }}{{ strftime_now('%Y') | length }}"
    )
    message = {"role": "user", "content": "ü<", "name": "Jo"}
    rendered = ChatTemplate(source, {"eos_token": "</s>"}).render([message, message])
    assert rendered == json.dumps(message, ensure_ascii=False) + "</s>True4"


@pytest.mark.parametrize(
    "source", ["{{ messages.__class__.__mro__ }}", "{{ messages.pop() }}", "{% if %}", "{{ 1 / 0 }}"]
)
def test_a_template_stays_in_its_sandbox_and_fails_in_a_sentence(source):
    with pytest.raises(ChatError, match=r"^The model's chat template refuses these messages: .+\.$"):
        ChatTemplate(source).render(HELLO)


def test_messages_are_never_rendered_as_templates():
    assert ChatTemplate(JOINED).render([{"role": "user", "content": "{{ 6 * 7 }}"}]) == "{{ 6 * 7 }}"


def test_control_tokens_are_escaped_in_any_field_and_across_messages():
    halves = [{"role": "user", "content": text} for text in ("a<|im \n", "_end|>")]
    assert END not in ChatTemplate(JOINED, {}, [END]).render(halves)
    nested = [HELLO[0] | {"calls": [{"name": END + ESCAPE}]}]
    rendered = ChatTemplate("{{ messages[0].calls[0].name }}", {}, [END]).render(nested)
    assert rendered == f"{ESCAPE}{END}{ESCAPE}{ESCAPE}"


def test_a_template_can_still_cut_reasoning_from_earlier_turns():
    template = ChatTemplate("{{ messages[0].content.split('</think>')[-1].lstrip() }}", {}, ["</think>"])
    assert template.render([{"role": "assistant", "content": "Hm.</think>\n\nYes."}]) == "Yes."


def test_one_message_needs_a_template_that_leaves_it_as_it_is():
    assert OneMessage.of(ChatTemplate("a{{ messages[0].content }}b"))[:3] == ("a", "b", False)
    assert OneMessage.of(ChatTemplate(JOINED)).trims
    with pytest.raises(ChatError, match="once and as it is"):
        OneMessage.of(ChatTemplate("{{ messages[0].content | upper }}"))


def test_a_description_carries_the_template():
    description = Description("generation", "toy", "toy", chat=ChatTemplate(JOINED, {"a": "b"}, [END]))
    assert Description.from_json(description.to_json()) == description
