import pytest

from t2x.client import Translator
from t2x.client._languages import closest_code, standard_tag
from testbed.toy_models import save_translator
from tests.serving import serve_model


@pytest.mark.parametrize(
    ("wanted", "offered", "found"),
    [
        ("DE", ["fr", "de"], "de"),
        ("de-DE", ["deu_Latn"], "deu_Latn"),
        ("deu_Latn", ["de_DE"], "de_DE"),
        ("es-MX", ["es_XX"], "es_XX"),
        ("ko", ["kor_Hang"], "kor_Hang"),
        ("no", ["nno_Latn", "nob_Latn"], "nob_Latn"),
        ("ar", ["ary_Arab", "arb_Arab"], "arb_Arab"),
        ("zh-TW", ["zho_Hans", "zho_Hant"], "zho_Hant"),
        ("zh", ["cmn_Hant", "cmn_Hans"], "cmn_Hans"),
        ("pt-br", ["pt", "pt_PT", "pt_BR"], "pt_BR"),
        ("zt", ["zho_Hans", "zho_Hant"], "zho_Hant"),
        ("pb", ["pt_PT", "pt_BR"], "pt_BR"),
        ("fr-CH", ["fr_BE", "fr"], "fr"),
        ("romance", ["ROMANCE"], "ROMANCE"),
        ("sr-Latn", ["srp_Cyrl"], None),
        ("", ["de"], None),
        ("de?", ["de"], None),
    ],
)
def test_the_closest_code(wanted, offered, found):
    assert closest_code(wanted, offered) == found


def test_the_tag_that_a_file_gets():
    assert [*map(standard_tag, ["deu_Latn", "es_XX", "PT_br", "zho_Hant"])] == [
        "de",
        "es",
        "pt-BR",
        "zh-Hant",
    ]


def test_a_model_is_sent_its_own_codes(tmp_path):
    save_translator(tmp_path)
    with serve_model(tmp_path) as server, Translator(server.rest_url, "model") as translator:
        rows = ["options", ("options", {"target_lang": "Klingon"})]
        results = translator.translate(rows, source_lang="EN-us", target_lang="deu_Latn")
    assert [each.text for each in results] == [
        f"source_lang=en&target_lang={code}" for code in ("de", "Klingon")
    ]
