"""A language model's perplexity on news in int8, beside float32's. Fails if it is more than 3% higher.

python -m benchmarks.perplexity --news DIR [--model NAME] [--articles N]
"""

import argparse
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from benchmarks.news import add_news_flag, whole_articles
from t2x.exporter.api import ExportSettings, ImportRequest, ModelSpec, import_model
from t2x.exporter.model.model import build_network

MOST_GROWTH = 0.03


def predictor(spec: ModelSpec, settings: ExportSettings) -> Callable[[tf.Tensor], tf.Tensor]:
    """From ids [tokens] to the log-probabilities [tokens, vocab] after each, as an export computes them."""
    network = build_network(spec, settings)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)], autograph=False)
    def predict(ids: tf.Tensor) -> tf.Tensor:
        row = tf.RaggedTensor.from_tensor(ids[None])
        return tf.nn.log_softmax(network.forced_logits(row[:, :0], row))

    return predict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--articles", type=int, help="how many to read; all by default")
    parser.add_argument("--tokens", type=int, default=256, help="how many to read of each article")
    add_news_flag(parser)
    args = parser.parse_args()
    spec = import_model(ImportRequest(source=args.model))
    float32, int8 = (predictor(spec, ExportSettings(quantize=kind)) for kind in (None, "int8"))
    measures = []
    for text in spec.source_tokenizer.build().tokenize(
        tf.constant(whole_articles(args.news)[: args.articles])
    ):
        ids = tf.concat([tf.constant(spec.source_start_ids, tf.int32), text[: args.tokens]], 0)
        exact, rounded = float32(ids[:-1]).numpy(), int8(ids[:-1]).numpy()
        following = np.arange(len(exact)), ids[1:]
        divergence = np.sum(np.exp(exact) * (exact - rounded), axis=1)
        measures.append(
            [-exact[following], -rounded[following], divergence, exact.argmax(1) == rounded.argmax(1)]
        )
    by_token = np.concatenate(measures, axis=1)
    exact_loss, rounded_loss, divergence, alike = by_token.mean(axis=1)
    growth = np.expm1(rounded_loss - exact_loss)
    print(f"{by_token.shape[1]} tokens of {len(measures)} articles")
    print(f"perplexity: float32 {np.exp(exact_loss):.2f}, int8 {np.exp(rounded_loss):.2f} ({growth:+.2%})")
    print(f"Kullback-Leibler divergence {divergence:.4f}; the same likeliest token {alike:.1%}")
    if growth > MOST_GROWTH:
        raise SystemExit(f"int8's perplexity is more than {MOST_GROWTH:.0%} above float32's.")


if __name__ == "__main__":
    main()
