"""From the flags to a running gateway."""

import asyncio
import logging
from pathlib import Path

from t2x.exporter.tokenizers.opennmt.settings import TokenizerSettings
from t2x.server.errors import RequestError, SetupError
from t2x.server.gateway.backend import Backend
from t2x.server.gateway.config.command_line import save_config
from t2x.server.gateway.config.export_flags import refuse_export_flags, tokenizer_flags
from t2x.server.gateway.config.flags import SEARCH_OPTIONS
from t2x.server.gateway.config.hooks import Hooks
from t2x.server.gateway.config.model_flag import served_names
from t2x.server.gateway.config.options import Options
from t2x.server.gateway.config.search_flags import search_options
from t2x.server.gateway.deepl.api import DeepL
from t2x.server.gateway.guard import Guard
from t2x.server.gateway.keys import Keys
from t2x.server.gateway.libretranslate import LibreTranslate
from t2x.server.gateway.models import DEFAULT_NAME, Models
from t2x.server.gateway.monitoring import Monitoring
from t2x.server.gateway.openai.api import OpenAi
from t2x.server.gateway.opennmt.api import OpenNmt
from t2x.server.gateway.opennmt.beam_file import BeamFile
from t2x.server.gateway.opennmt.translation import RowError, Translation
from t2x.server.gateway.origins import Origins
from t2x.server.gateway.page.api import Page
from t2x.server.gateway.routing import Routing
from t2x.server.gateway.uploads import Uploads
from t2x.server.gateway.web import Api
from t2x.server.settings import address
from t2x.server.web.admission import Admission
from t2x.server.web.listening import http_runner, listen, stop_signal
from t2x.server.web.metrics import Metrics
from t2x.signatures.contract import INSPECT, TRANSLATE
from t2x.signatures.options import encode_options

_log = logging.getLogger(__name__)
_WATCH_SECONDS = 5


def run_gateway(options: Options, hooks: Hooks) -> None:
    """Serves until SIGTERM or SIGINT. Raises SetupError or ExportError."""
    for name in hooks.names:
        _log.info("Registered the hook %s from %s", name, options.hook_file)
    if options.no_nccl:
        _log.warning("-no_nccl concerns training, and has no effect here")
    keys, origins = Keys(options.api_key_file), Origins(options.allow_origin, options.host)
    beam_file = _beam_file(options)
    _log.info("Loading model")
    models = Models(_backends(options))
    search = search_options(options, models.first.description)
    translation = Translation(models.first, options, search, hooks, _bpe(options, hooks), beam_file)
    _check_flags(models, translation)
    if options.save_config:
        _save_defaults(options, models)
    metrics = Metrics(models.__contains__)
    admission = Admission(options.num_threads, options.max_waiting, options.max_body_bytes, "-max_body_bytes")
    apis = [OpenNmt(translation), Monitoring(models, metrics), *_apis(Routing(models), options)]
    asyncio.run(_serve(Guard(apis, keys, origins, admission, metrics), models, options))


def _apis(routing: Routing, options: Options) -> list[Api]:
    uploads = Uploads(options.upload_seconds, options.max_body_bytes)
    return [
        Page(routing),
        LibreTranslate(routing, uploads, bool(options.api_key_file)),
        DeepL(routing, uploads),
        OpenAi(routing.models),
    ]


def _backends(options: Options) -> list[Backend]:
    if not options.server:
        from t2x.server.gateway.embedded import embedded_backends

        return embedded_backends(options)
    refuse_export_flags(options)
    if any(options.gpuid) and not options.fallback_to_cpu:
        raise SetupError("-gpuid cannot choose the device of a model server; leave it out with -server.")
    if any(options.gpuid) or options.fp16:
        _log.warning("-gpuid and -fp16 have no effect with -server")
    return [Backend(options.server, name, options) for name in served_names(options.model or DEFAULT_NAME)]


def _check_flags(models: Models, translation: Translation) -> None:
    """A model that refuses the search flags would do so for every request."""
    for backend in models.values():
        try:
            if backend is translation.backend and INSPECT.name in backend.signatures:
                translation.prepare()
            elif backend.search and TRANSLATE.name in backend.signatures:
                blank = {"sentence": [""], "options": [encode_options(backend.search)]}
                if error := backend.predict(TRANSLATE.name, blank)["error"][0]:
                    raise RowError(1, error)
        except RequestError as error:
            which = f"The model {backend.name}" if len(models) > 1 else "The model"
            reason = error.reason if isinstance(error, RowError) else error
            raise SetupError(f"{which} refuses these flags: {reason}") from error
        if backend.description.task == "translation" and not (backend.sources.tags and backend.targets.tags):
            _log.info(
                "No request is routed by language to %s, as its export names no pair",
                backend.name,
            )


def _save_defaults(options: Options, models: Models) -> None:
    """Saves the config again with the model's own defaults, so that loading the file changes nothing."""
    defaults = models.first.description.defaults
    unset = {flag: defaults.get(name) for flag, name in SEARCH_OPTIONS.items() if not options.is_given(flag)}
    save_config(options, {flag: value for flag, value in unset.items() if value is not None})


def _beam_file(options: Options) -> BeamFile | None:
    try:
        return BeamFile(Path(options.save_beam_to).expanduser()) if options.save_beam_to else None
    except OSError as error:
        raise SetupError(
            f"Cannot write {options.save_beam_to} ({error.strerror}); check the path."
        ) from error


def _bpe(options: Options, hooks: Hooks) -> object | None:
    if not (options.bpe_model and "tokenize" in hooks.names):
        return None
    from t2x.server.gateway.opennmt.hook_bpe import Bpe

    return Bpe(TokenizerSettings(**tokenizer_flags(options)))


async def _serve(guard: Guard, models: Models, options: Options) -> None:
    stopped = stop_signal()
    watchers = [asyncio.create_task(_watch(backend)) for backend in models.values()]
    try:
        async with http_runner(guard.routes(), guard.screen, before_sending=guard.add_headers) as runner:
            await listen(runner, options.host, options.port)
            url = f"http://{address(options.host, options.port)}"
            _log.info("Serving %s/translator/translate; try it at %s/ui", url, url)
            await stopped
    finally:
        for watcher, backend in zip(watchers, models.values(), strict=True):
            watcher.cancel()
            await backend.close()


async def _watch(backend: Backend) -> None:
    """A model server may swap in a version with other languages."""
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        await backend.refresh()
