"""Exports t5-small, serves it, translates over REST and gRPC, and stops."""

import subprocess
import sys
import tempfile

from t2x.client import Translator
from t2x.server.launch import serve

SENTENCES = ["The house is wonderful.", "Good morning. How are you today?"]

with tempfile.TemporaryDirectory() as models:
    export = ["google-t5/t5-small", "--target_lang", "de", "--export_dir", models]
    subprocess.run([sys.executable, "-m", "t2x.cli.export", *export], check=True)
    print("Starting the server...", flush=True)
    with serve("--model_name=ende", f"--model_base_path={models}") as server:
        for url in (server.rest_url, server.grpc_url):
            with Translator(url, model="ende") as translator:
                for sentence, result in zip(SENTENCES, translator.translate(SENTENCES), strict=True):
                    print(f"{url}  {sentence} -> {result.text}")
