"""Runs clang-tidy once over each tracked source: tidy.py BUILD_FOLDER [GIT_PATHSPEC...]."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path


def write_database(build: Path, folder: Path) -> dict[str, str]:
    """Keeps each unit's last C++ command, as the SIMD sources are built once for each instruction set.

    Returns the unit of each source: a unity build includes a target's sources in one.
    """
    entries = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    last = {entry["file"]: entry for entry in entries if entry["file"].endswith((".cpp", ".cxx"))}
    (folder / "compile_commands.json").write_text(json.dumps(list(last.values())), encoding="utf-8")
    return {
        source: unit
        for unit in last
        if unit.endswith(".cxx")
        for source in re.findall(r'#include "(.+)"', Path(unit).read_text(encoding="utf-8"))
    }


def is_clean(database: str, source: str) -> bool:
    # A source that this configuration leaves out borrows the flags of a neighbour.
    command = ["clang-tidy-14", "--quiet", "--extra-arg=-Wno-unknown-warning-option", "-p", database, source]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode != 0:
        print(f"{source}:\n{result.stdout}", flush=True)
    return result.returncode == 0


def main() -> int:
    listed = subprocess.check_output(["git", "ls-files", "--", *sys.argv[2:]], text=True).splitlines()
    sources = [str(Path(path).absolute()) for path in listed if path.endswith(".cpp")]
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        unit_of = write_database(Path(sys.argv[1]), Path(database))
        # The largest go first, so that the processors finish together.
        units = [unit for unit, _ in Counter(unit_of.get(path, path) for path in sources).most_common()]
        clean = sum(pool.map(partial(is_clean, database), units))
    print(f"{clean} of {len(units)} units, with {len(sources)} sources, are clean.")
    return 0 if units and clean == len(units) else 1


if __name__ == "__main__":
    sys.exit(main())
