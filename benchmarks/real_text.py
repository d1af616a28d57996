"""What the default handling of text costs and saves, on an English to German export.

    python -m benchmarks.real_text news EXPORT_DIR --news DIR    # raw and default, in German and French
    python -m benchmarks.real_text spans EXPORT_DIR

spans.tsv is model-written. Each line has a format and a sentence, with ⟦ and ⟧ around what must survive.
"""

import argparse
import re
from collections import Counter
from functools import partial
from pathlib import Path

import sacrebleu

from benchmarks.common import serve_export, timed
from benchmarks.news import News, add_news_flag
from t2x.client import Translation, Translator
from t2x.exporter.deployment.server_advice import server_flags

# A server prepares some steps when a request first needs them, which is not to be timed.
FIRST_USE = [
    "At present, the public in Austria sees {name}.",
    "Enter 0000 0000 0000 0000 0000 as the number.",
]


def news(translator: Translator, text: News, language: str) -> None:
    results: dict[bool, list[Translation]] = {True: [], False: []}
    seconds = dict.fromkeys(results, 0.0)
    translate = partial(translator.translate, target_lang=language)
    translate(FIRST_USE)
    # In this order, a steady change in the machine's speed meets both modes alike.
    middle = len(text.en) // 2
    first, second = text.en[:middle], text.en[middle:]
    for raw, lines in (True, first), (False, first), (False, second), (True, second):
        taken, found = timed(partial(translate, lines, raw=raw))
        seconds[raw] += taken
        results[raw] += found
    for raw, found in results.items():
        bleu = sacrebleu.corpus_bleu([each.text for each in found], [getattr(text, language)]).score
        print(f"{language}, raw={raw}: BLEU {bleu:.2f}, {len(found) / seconds[raw]:.1f} lines/s")
    warned = [each for each in results[False] if each.warnings]
    print(f"{language}: default mode takes {seconds[False] / seconds[True]:.2f} times as long")
    print(f"{language}: {len(warned)} of {len(text.en)} lines have a warning", flush=True)
    for each in warned:
        print(" ", *each.warnings)


def spans(translator: Translator) -> None:
    cases = [
        line.split("\t") for line in Path(__file__).with_name("spans.tsv").read_text("utf-8").splitlines()
    ]
    texts = [re.sub("[⟦⟧]", "", marked) for _, marked in cases]
    wanted = [Counter(re.findall("⟦(.*?)⟧", marked)) for _, marked in cases]
    for raw in (True, False):
        broken = warned = 0
        for form in ("text", "html"):
            rows = [row for row, case in enumerate(cases) if case[0] == form]
            results = translator.translate([texts[row] for row in rows], format=form, raw=raw)
            warned += sum(bool(result.warnings) for result in results)
            for row, result in zip(rows, results, strict=True):
                if any(result.text.count(span) != texts[row].count(span) for span in wanted[row]):
                    broken += 1
                    if not raw:
                        print(f"  {texts[row]} -> {result.text}")
        print(f"raw={raw}: of {len(cases)} sentences, {broken} lose or double a span; {warned} have warnings")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["news", "spans"])
    parser.add_argument("export_dir", type=Path)
    add_news_flag(parser, required=False)
    parser.add_argument("--languages", nargs="+", default=["de", "fr"], choices=["de", "fr"])
    flags = parser.parse_args()
    if flags.measure == "news" and not flags.news:
        parser.error("the measure news needs --news")
    with (
        serve_export(flags.export_dir.resolve(), *server_flags()) as server,
        Translator(server.grpc_url, model="model") as translator,
    ):
        if flags.measure == "news":
            for language in flags.languages:
                news(translator, flags.news, language)
        else:
            spans(translator)


if __name__ == "__main__":
    main()
