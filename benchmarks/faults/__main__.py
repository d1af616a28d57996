"""Breaks things on purpose, and fails unless the promises of docs/faults.md hold.

    python -m benchmarks.faults [CHECK ...] [--export_dir DIR]

The checks of servers need a translation export. Without --export_dir, one is made from a test fixture.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.faults import exports, overload, servers

_FIXTURE = Path(__file__).parents[2] / "tests/fixtures/opennmt-tf/run"
_OF_EXPORTS = {"kill": exports.kill, "race": exports.race, "full_disk": exports.full_disk}
_OF_SERVERS = {
    "restart": servers.restart,
    "swap": servers.swap,
    "logs": servers.logs,
    "overload": overload.overload_and_stop,
}


def main() -> None:
    known = [*_OF_EXPORTS, *_OF_SERVERS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"any of {', '.join(known)}; default: all")
    parser.add_argument("--export_dir", type=Path, help="a folder of numbered versions, which is only read")
    args = parser.parse_args()
    if unknown := set(args.checks) - set(known):
        parser.error(f"there is no check {unknown.pop()}; choose among {', '.join(known)}")
    with tempfile.TemporaryDirectory(prefix="t2x-faults-") as name:
        export_dir = (args.export_dir or Path(name, "export")).absolute()
        for check in args.checks or known:
            print(f"== {check}", flush=True)
            scratch = Path(tempfile.mkdtemp(dir=name))
            if check in _OF_EXPORTS:
                _OF_EXPORTS[check](scratch)
                continue
            if not (args.export_dir or export_dir.exists()):
                command = [sys.executable, "-m", "t2x.cli.export", _FIXTURE, "--num_heads=4"]
                subprocess.run([*command, f"--export_dir={export_dir}"], check=True, capture_output=True)
            _OF_SERVERS[check](export_dir, scratch)


if __name__ == "__main__":
    main()
