"""BLEU of a T5 in int8 beside float32, on all the news lines, with and without VNNI."""

import argparse
import os
import tempfile
from pathlib import Path
from unittest import mock

import sacrebleu

from benchmarks.common import serve_export
from benchmarks.news import add_news_flag
from benchmarks.subjects import Subject
from t2x.client import Translator
from t2x.exporter.deployment.server_advice import server_flags
from t2x.exporter.settings import ExportSettings

RUNS = {
    "float32": (ExportSettings(), {}),
    "int8": (ExportSettings(quantize="int8"), {}),
    "int8-avx2": (ExportSettings(quantize="int8"), {"ONEDNN_MAX_CPU_ISA": "AVX2"}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=list(RUNS), help=f"any of {', '.join(RUNS)}")
    add_news_flag(parser)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--languages", nargs="+", default=["de", "fr"], choices=["de", "fr"])
    parser.add_argument("--lines", type=int, help="only the first so many")
    args = parser.parse_args()
    lines = args.news.en[: args.lines]
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.runs:
            settings, environment = RUNS[name]
            folder = Path(scratch) / str(settings.quantize)
            if not folder.exists():
                Subject(args.model, "de").export(folder, settings)
            with (
                mock.patch.dict(os.environ, environment),
                serve_export(folder, *server_flags(), "--enable_model_warmup=false") as server,
                Translator(server.grpc_url, model="model", timeout=600) as translator,
            ):
                for language in args.languages:
                    texts = [result.text for result in translator.translate(lines, target_lang=language)]
                    bleu = sacrebleu.corpus_bleu(texts, [getattr(args.news, language)[: args.lines]])
                    print(f"{name:10} {language} BLEU {bleu.score:.2f}", flush=True)


if __name__ == "__main__":
    main()
