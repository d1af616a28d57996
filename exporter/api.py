"""The public Python API: give your own network t2x's tokenizers, search, options and signatures."""

from t2x.exporter.errors import ExportError
from t2x.exporter.export import export
from t2x.exporter.importers import ImportRequest, import_model
from t2x.exporter.networks.spec import CustomNetwork
from t2x.exporter.search.rules import SearchRules, Tensor2TensorFinish, TransformersFinish
from t2x.exporter.settings import ExportSettings
from t2x.exporter.spec import ModelSpec
from t2x.exporter.tokenizers.characters import CharacterSpec
from t2x.exporter.tokenizers.sentencepiece import SentencePieceSpec
from t2x.exporter.tokenizers.subword import SubwordSpec
from t2x.exporter.tokenizers.wordpiece import WordPieceSpec
from t2x.signatures.limits import Limits

__all__ = [
    "CharacterSpec",
    "CustomNetwork",
    "ExportError",
    "ExportSettings",
    "ImportRequest",
    "Limits",
    "ModelSpec",
    "SearchRules",
    "SentencePieceSpec",
    "SubwordSpec",
    "Tensor2TensorFinish",
    "TransformersFinish",
    "WordPieceSpec",
    "export",
    "import_model",
]
