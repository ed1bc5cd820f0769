"""Runs clang-tidy once on each tracked source: tidy.py BUILD_FOLDER [GIT_PATHSPEC...]."""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path


def write_database(build: Path, folder: Path) -> None:
    """Keeps each file's last C++ command: the SIMD sources are built once for each instruction set."""
    entries = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    last = {entry["file"]: entry for entry in entries if entry["file"].endswith(".cpp")}
    for entry in last.values():
        # clang cannot read GCC's precompiled headers.
        entry["command"] = re.sub(r"-include \S*cmake_pch\.hxx", "", entry["command"])
    (folder / "compile_commands.json").write_text(json.dumps(list(last.values())), encoding="utf-8")


def is_clean(database: str, source: str) -> bool:
    # A source that this configuration leaves out borrows the flags of a neighbour.
    command = ["clang-tidy-14", "--quiet", "--extra-arg=-Wno-unknown-warning-option", "-p", database, source]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode != 0:
        print(f"{source}:\n{result.stdout}", flush=True)
    return result.returncode == 0


def main() -> int:
    listed = subprocess.check_output(["git", "ls-files", "--", *sys.argv[2:]], text=True).splitlines()
    sources = [path for path in listed if path.endswith(".cpp")]
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        write_database(Path(sys.argv[1]), Path(database))
        clean = sum(pool.map(partial(is_clean, database), sources))
    print(f"{clean} of {len(sources)} sources are clean.")
    return 0 if sources and clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
