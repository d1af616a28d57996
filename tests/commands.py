"""Runs the t2x commands as processes."""

import subprocess
import sys


def run_command(name, *arguments, **options):
    """`name` is what follows `t2x-`."""
    command = [sys.executable, "-m", f"t2x.cli.{name}", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)


def one_line_failure(capsys, main, *arguments):
    """The one line with which a command's `main` refuses these arguments."""
    try:
        status = main(list(map(str, arguments)))
    except SystemExit as stop:
        status = stop.code
    output = capsys.readouterr()
    assert status in (1, 2)
    assert (output.out, output.err.count("\n")) == ("", 1)
    return output.err
