"""t2x-gateway: other products' APIs in front of t2x's models, with OpenNMT's flags."""

import io
import sys
from collections.abc import Sequence
from importlib.metadata import version

from t2x.cli.process.signals import sigterm_as_interrupt
from t2x.cli.process.tensorflow_import import import_tensorflow
from t2x.exporter.errors import ExportError
from t2x.server.errors import SetupError
from t2x.server.gateway.config.command_line import help_text, parse, save_config
from t2x.server.gateway.config.logs import logging_as_asked


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # the help shows ￭, which not every terminal's encoding has
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(sys.argv[1:] if argv is None else argv)
    except (SetupError, ExportError, OSError) as error:
        print(f"t2x-gateway: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _run(arguments: Sequence[str]) -> None:
    options, hooks = parse(arguments)
    if options.h or options.md or options.version:
        print(f"t2x-gateway {version('t2x')}" if options.version else help_text(options.flags, options.md))
        return
    if options.save_config:
        save_config(options, {})
    if not (options.model or options.server):
        raise SetupError("Name a checkpoint or an export with -model, or a model server with -server.")
    # While the model loads, SIGTERM unwinds as Ctrl-C does: the scratch export goes, and the log is closed.
    with sigterm_as_interrupt(), logging_as_asked(options):
        if not options.server:
            import_tensorflow()
        from t2x.server.gateway.startup import run_gateway

        run_gateway(options, hooks)


if __name__ == "__main__":
    sys.exit(main())
