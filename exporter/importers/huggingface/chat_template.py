"""A language model's chat template, from the files in which Transformers keeps it."""

from contextlib import suppress

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.files import read_text
from t2x.exporter.importers.huggingface.added_tokens import as_token
from t2x.exporter.importers.huggingface.repository import Repository
from t2x.exporter.importers.huggingface.tokenizer import Tokenizers
from t2x.exporter.tokenizers.added_tokens import AddedTokens
from t2x.signatures.chat import ChatError, ChatTemplate

_SETTINGS = "tokenizer_config.json"


def read_chat_template(repository: Repository, tokenizers: Tokenizers) -> ChatTemplate | None:
    own = repository.settings(_SETTINGS, required=False).values
    path = repository.find("chat_template.jinja")
    source = read_text(path) if path else _usual_one(own.get("chat_template"))
    if not source:
        return None
    turned_off = {name for name, value in own.items() if value is None}
    variables = {
        name: as_token(token)["content"]
        for name, token in tokenizers.settings.values.items()
        if name.endswith("_token") and isinstance(token, str | dict) and name not in turned_off
    }
    added: AddedTokens = getattr(tokenizers.source, "added", AddedTokens())
    # Some models part their turns by tokens that they do not list as special.
    spelled = source + _sample_prompts(ChatTemplate(source, variables))
    control_tokens = [
        text
        for text, id_ in added.ids.items()
        if id_ in added.hidden_ids or (text in spelled and _is_markup(text))
    ]
    return ChatTemplate(source, variables, control_tokens)


def _sample_prompts(template: ChatTemplate) -> str:
    """They show the tokens that a template puts together, as with `'<|' + role + '|>'`."""
    prompts = ""
    for roles in ["user"], ["system", "user"], ["user", "assistant", "tool"]:
        with suppress(ChatError):
            prompts += template.render([{"role": role, "content": "x"} for role in roles])
    return prompts


def _is_markup(text: str) -> bool:
    return not (text[0].isalnum() or text[0].isspace())


def _usual_one(templates: object) -> str | None:
    """A model may have several by name, such as another for calling tools."""
    if isinstance(templates, list):
        named = (each for each in templates if isinstance(each, dict) and each.get("name") == "default")
        templates = next(named, {}).get("template")
    if templates is not None and not isinstance(templates, str):
        raise ExportError(f"chat_template in {_SETTINGS} is not text; correct or remove it in a local copy.")
    return templates
