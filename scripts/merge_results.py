#!/usr/bin/env python3
"""Merges result files, for instance nvc's points from a GPU machine with anchors made elsewhere."""

import argparse
from pathlib import Path

from rd_results import add_output_arguments, merge, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="a later file's curve replaces an earlier one")
    add_output_arguments(parser)
    arguments = parser.parse_args()
    merge(arguments.results).save(arguments.output, arguments.overwrite)


if __name__ == "__main__":
    run(main)
