"""A language model's chat template, from the files in which Transformers keeps it."""

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.files import read_text
from t2x.exporter.importers.huggingface.added_tokens import as_token
from t2x.exporter.importers.huggingface.repository import Repository
from t2x.exporter.tokenizers.added_tokens import AddedTokens
from t2x.exporter.tokenizers.base import TokenizerSpec
from t2x.signatures.chat import ChatTemplate

_SETTINGS = "tokenizer_config.json"


def read_chat_template(repository: Repository, tokenizer: TokenizerSpec) -> ChatTemplate | None:
    settings = repository.settings(_SETTINGS, required=False).values
    path = repository.find("chat_template.jinja")
    source = read_text(path) if path else _usual_one(settings.get("chat_template"))
    if not source:
        return None
    settings = {**settings, **repository.settings("special_tokens_map.json", required=False).values}
    variables = {
        name: as_token(token)["content"]
        for name, token in settings.items()
        if name.endswith("_token") and isinstance(token, str | dict)
    }
    added: AddedTokens = getattr(tokenizer, "added", AddedTokens())
    # Some models part their turns by tokens that they do not list as special.
    control_tokens = [
        text
        for text, id_ in added.ids.items()
        if id_ in added.hidden_ids or (text in source and _is_markup(text))
    ]
    return ChatTemplate(source, variables, control_tokens)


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
