"""Times every feature through every interface, prints the tables, and exits with 1 if a target is missed."""

import argparse
import sys
from pathlib import Path

from .inputs import ROOT, Inputs
from .interfaces import INTERFACES, peers
from .runner import Bench
from .tables import HEADING, markdown, target_section
from .targets import verdicts


def main() -> int:
    parser = argparse.ArgumentParser(prog="packaging/bench.sh", description=__doc__)
    parser.add_argument("--only", nargs="*", choices=INTERFACES, default=list(INTERFACES), help="these interfaces")
    parser.add_argument("--full", action="store_true", help="also the slow searches on every large input")
    parser.add_argument("--peers", type=Path, metavar="FOLDER", help="with chains/*.json and minimalloc/*.csv")
    parser.add_argument("--limit", type=int, default=30, metavar="SECONDS", help="for one feature; default: 30")
    parser.add_argument("--build", type=Path, default=ROOT / "build", metavar="FOLDER")
    parser.add_argument("--update-docs", action="store_true", help="put the targets into docs/benchmarks.md")
    options = parser.parse_args()

    bench = Bench(options.build / "bin", options.limit)
    inputs = Inputs(options.build / "bench-inputs", bench.programs / "tidemark")
    for name in options.only:
        INTERFACES[name](bench, inputs, options.full)
    if options.peers:
        peers(bench, options.peers)

    print(markdown(bench.results), end="")
    if options.update_docs:
        page = ROOT / "docs/benchmarks.md"
        page.write_text(page.read_text().partition(HEADING)[0] + target_section(bench.results) + "\n")
    return int(any(row[-1] == "MISSED" for row in verdicts(bench.results)))


sys.exit(main())
