"""The benchmarks' text: the first 1,005 lines of NTREX-128 (Federmann, Kocmi and Xin, 2022; CC BY-SA 4.0)."""

import argparse
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

LINES = 1005
_FILES = {
    "en": "NTREX-128/newstest2019-src.eng.txt",
    "de": "NTREX-128/newstest2019-ref.deu.txt",
    "fr": "NTREX-128/newstest2019-ref.fra.txt",
    "articles": "DOCUMENT_IDS.tsv",
}
_HOW_TO_GET = "the folder that `git clone https://github.com/MicrosoftTranslator/NTREX` makes"


@dataclass(frozen=True)
class News:
    """English sentences, and line for line their translations and the names of their articles."""

    en: list[str]
    de: list[str]
    fr: list[str]
    articles: list[str]


def whole_articles(news: News) -> list[str]:
    lines = groupby(zip(news.articles, news.en, strict=True), key=lambda line: line[0])
    return [" ".join(text for _, text in article) for _, article in lines]


def add_news_flag(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument("--news", type=_read_news, required=required, metavar="DIR", help=_HOW_TO_GET)


def _read_news(folder: str) -> News:
    try:
        texts = {name: Path(folder, file).read_text(encoding="utf-8-sig") for name, file in _FILES.items()}
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {error.filename}; name {_HOW_TO_GET}") from error
    return News(**{name: text.splitlines()[:LINES] for name, text in texts.items()})
