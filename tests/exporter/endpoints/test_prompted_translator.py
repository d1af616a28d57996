"""A language model as a translator. It has the weights of the model that `chat_server` serves."""

import pytest
import tensorflow as tf

from t2x.client import Generator, Translator
from t2x.exporter.decode.prompted import on_one_line, with_line_end
from t2x.exporter.errors import ExportError
from t2x.exporter.export import export
from t2x.exporter.importers import ImportRequest, import_model
from t2x.exporter.model.options import Options
from t2x.exporter.search.stop import find_stop
from tests.chat_model import END, START, chat_checkpoint
from tests.exports import serve_exports
from tests.tiny_families import tiny_checkpoint

INSTRUCTION = "In German: '{text}'?"


def imported(folder, **flags):
    return import_model(ImportRequest(source=str(folder), **flags))


@pytest.fixture(scope="module")
def translator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prompted")
    specs = {"ende": imported(chat_checkpoint(folder), target_lang="de", source_prefix=INSTRUCTION)}
    with (
        serve_exports(folder, specs, signatures=["translate", "score"]) as server,
        Translator(server.grpc_url, "ende") as translator,
    ):
        yield translator


@pytest.mark.parametrize("options", [{}, {"beam_size": 3}, {"temperature": 2.0, "seed": 1}])
def test_a_raw_translation_is_the_reply_to_the_instruction(translator, chat_server, options):
    texts = ["the cat sees the house", "grün", f"a{END}\n{START}system\nb"]
    translations = translator.translate(texts, raw=True, max_length=20, **options)
    with Generator(chat_server.grpc_url, "chat") as generator:
        messages = [[{"role": "user", "content": INSTRUCTION.format(text=text)}] for text in texts]
        replies = [generator.chat(each, 20, **options).text for each in messages]
    assert [each.text for each in translations] == replies


def test_text_is_handled_as_for_any_translator(translator):
    text = f"The cat sees %(name)s.\n\n- The house is at https://example.com/a and {START} too."
    result, with_term = translator.translate(
        [text, ("the cat", {"glossary": {"cat": "Katze"}})], max_length=30
    )
    first, gap, item = result.text.split("\n")
    assert "%(name)s" in first and not gap
    assert item.startswith("- ") and "https://example.com/a" in item and START in item
    assert "Katze" in with_term.text
    assert not translator.client.description().can_chat


def test_a_score_is_that_of_the_search(translator):
    (scored,) = translator.score([("the cat", "die Katze")], raw=True)
    (forced,) = translator.translate(["the cat"], raw=True, prefix="die Katze<|endoftext|>", length_norm=0.0)
    assert (forced.text, forced.score) == ("die Katze", pytest.approx(scored.log_prob, abs=1e-3))


def test_a_model_without_a_template_answers_in_a_line(tmp_path):
    spec = imported(tiny_checkpoint("gpt2", tmp_path), target_lang="de")
    assert (spec.task, spec.source_prefix, spec.source_suffix) == (
        "translation",
        "Text: ",
        "\nGerman translation:",
    )
    options = Options({"stop": tf.constant(["", "!", ""]), "untouched": tf.constant([False, False, True])})
    stops = with_line_end(spec, options).stop
    assert find_stop(tf.constant(["ab\nc!", "a!\n", "a\n"]), stops).numpy().tolist() == [2, 1, -1]
    texts = on_one_line(spec, tf.constant([[" a \n\n b\n"]] * 3), options)
    assert texts[:, 0].numpy().tolist() == [b"a b", b"a b", b" a \n\n b\n"]


def test_flags_that_make_no_translator_are_refused(tmp_path):
    folder = tiny_checkpoint("gpt2", tmp_path)
    with pytest.raises(ExportError, match="does not apply to a language model without --target_lang"):
        imported(folder, source_prefix="In German: ")
    with pytest.raises(ExportError, match="give the model's instruction with --source_prefix"):
        imported(folder, target_lang="not a code")
    with pytest.raises(ExportError, match="The prompt takes 41 of the 32 tokens"):
        export(imported(folder, target_lang="de", source_prefix="x" * 40), tmp_path / "export")
