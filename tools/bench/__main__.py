"""Runs the rows, alternating the contenders, since a machine's speed drifts between minutes."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from tools.bench.contenders import CONTENDERS
from tools.bench.measure import claim_cores, measure
from tools.bench.report import Result, describe_machine
from tools.bench.rows import ROWS, Row
from tools.entry import run_tool
from tools.lab.build import BUILD


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make bench ARGS=", description="Measures Levee beside its peers, in the lab."
    )
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--seconds", type=positive, default=10, help="of each run (%(default)s)")
    parser.add_argument("--rounds", type=positive, default=3, help="runs of each (%(default)s)")
    parser.add_argument("--json", type=Path, default=BUILD / "bench.json", help="(%(default)s)")
    return parser.parse_args()


def run_row(row: Row, chosen: Sequence[str], seconds: int, rounds: int) -> Result:
    result = Result(row)
    names = [name for name in row.contenders if name in chosen]
    for round_number in range(1, rounds + 1):
        for name in names:
            sample = measure(row, CONTENDERS[name], seconds)
            result.samples.setdefault(name, []).append(sample)
            progress = f"{row.title}, round {round_number} of {rounds}"
            print(f"{progress}: {name} {sample.core_microseconds:.1f} µs", file=sys.stderr)
    return result


def main() -> None:
    options = parse_arguments()
    claim_cores()
    machine = describe_machine(options.contenders)
    results = {
        name: run_row(ROWS[name], options.contenders, options.seconds, options.rounds)
        for name in options.rows
    }

    for result in results.values():
        print(result.to_markdown(), end="\n\n")
    print(f"### Machine\n\nMedians of {options.rounds} x {options.seconds} s.\n")
    for key, value in machine.items():
        print(f"- {key}: {value}")

    document = {
        "machine": machine,
        "seconds": options.seconds,
        "rounds": options.rounds,
        "rows": {name: result.to_json() for name, result in results.items()},
    }
    options.json.parent.mkdir(parents=True, exist_ok=True)
    options.json.write_text(json.dumps(document, indent=2) + "\n")
    print(f"Every sample is in {options.json}", file=sys.stderr)


if __name__ == "__main__":
    run_tool("bench", main)
