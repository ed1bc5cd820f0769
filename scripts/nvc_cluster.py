#!/usr/bin/env python3
"""Spreads an encode by segment, or an evaluation by clip, over a Dask cluster.

Options after -- go to nvc. Every worker needs nvc, and the inputs under the same paths.
"""

import argparse
import contextlib
import itertools
import json
import logging
import os
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client, KilledWorker, LocalCluster
from rd_results import InputError, add_output_arguments, merge, run

# The script sets these itself, or they name files that the tasks would fight over.
RESERVED = ("-o", "--output", "--seek", "--frames", "--recon")
EXIT_FAILED = 1


class Outcome(NamedTuple):
    status: int
    data: bytes
    messages: str


# These two run on the workers, which need not have this folder's modules.
def run_program(command: Sequence[str]) -> Outcome:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return Outcome(done.returncode, done.stdout, done.stderr.decode(errors="replace").strip())


def evaluate_clip(nvc: str, clip: str, options: Sequence[str]) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        outcome = run_program([nvc, "eval", clip, "-o", folder, "--no-report", "--quiet", *options])
        results = Path(folder, "results.json")
        return outcome._replace(data=results.read_bytes() if results.exists() else b"")


def has_option(options: Sequence[str], name: str) -> bool:
    return any(option.partition("=")[0] == name for option in options)


@contextlib.contextmanager
def connect(arguments: argparse.Namespace) -> Iterator[Any]:
    """Yields a client, of the named scheduler or of a cluster on this machine."""
    with contextlib.ExitStack() as stack:
        cluster = arguments.scheduler or stack.enter_context(
            LocalCluster(
                n_workers=arguments.workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                silence_logs=logging.ERROR,
            )
        )
        yield stack.enter_context(Client(cluster))


def result_of(future: Any) -> Outcome:
    try:
        return Outcome(*future.result())
    except KilledWorker:
        raise InputError("one task has brought down several workers; are they short of memory?") from None


def segments(client: Any, arguments: argparse.Namespace, options: Sequence[str]) -> Iterator[Outcome]:
    """Yields segments without end, since only decoding tells how many frames an input has."""
    command = [arguments.nvc, "encode", str(arguments.input.absolute()), "-o", "-"]
    if not has_option(options, "--keyint"):
        command.append(f"--keyint={arguments.segment}")
    running: deque[Any] = deque()
    for number in itertools.count():
        own = [option for option in options if number == 0 or option != "--embed-model"]
        task = [*command, *own, f"--seek={number * arguments.segment}", f"--frames={arguments.segment}"]
        running.append(client.submit(run_program, task, pure=False, priority=-number))
        # Twice as many as can run keep fast workers busy while a slow one holds up the oldest.
        while len(running) > 2 * sum(client.nthreads().values()):
            yield result_of(running.popleft())


def checked(outcome: Outcome) -> bytes:
    if outcome.status != 0:
        raise InputError(outcome.messages.rpartition("\n")[2] or f"nvc ended with status {outcome.status}")
    return outcome.data


def encode(arguments: argparse.Namespace, options: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory(prefix=".nvc-", dir=arguments.output.parent) as folder:
        files: list[str] = []
        with connect(arguments) as client:
            for outcome in segments(client, arguments, options):
                if files and outcome.status == EXIT_FAILED and ": has no frame " in outcome.messages:
                    break
                files.append(str(Path(folder, f"{len(files)}.nvc").absolute()))
                Path(files[-1]).write_bytes(checked(outcome))
                if len(files) == 1:
                    # What is converted or dropped. The last line is the segment's own summary.
                    print(*outcome.messages.splitlines(keepends=True)[:-1], sep="", end="", file=sys.stderr)
                info = json.loads(checked(run_program([arguments.nvc, "info", "--json", files[-1]])))
                print(
                    f"segment {len(files)}: {info['frames']} frames, {info['bytes']} bytes", file=sys.stderr
                )
                if info["frames"] < arguments.segment:
                    break
        overwrite = ["-y"] if arguments.overwrite else []
        checked(run_program([arguments.nvc, "concat", *files, f"--output={arguments.output}", *overwrite]))


def evaluate(arguments: argparse.Namespace, options: Sequence[str]) -> None:
    with connect(arguments) as client:
        futures = [
            client.submit(evaluate_clip, arguments.nvc, str(clip.absolute()), options, pure=False)
            for clip in arguments.clips
        ]
        outcomes = [result_of(future) for future in futures]
    with tempfile.TemporaryDirectory() as folder:
        files = {Path(folder, f"{i}.json"): each.data for i, each in enumerate(outcomes) if each.data}
        for file, data in files.items():
            file.write_bytes(data)
        if files:
            merge(list(files)).save(arguments.output, arguments.overwrite)
    if failures := [outcome.messages or "nvc was killed" for outcome in outcomes if outcome.status != 0]:
        raise InputError("\n".join(failures))


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, dest="command")
    encoder = commands.add_parser("encode", help="encode one video, a segment to a task")
    encoder.add_argument("input", type=Path)
    encoder.add_argument("--segment", type=positive, default=250, help="frames in a task (default: 250)")
    evaluator = commands.add_parser("eval", help="evaluate clips, one to a task, into one result file")
    evaluator.add_argument("clips", nargs="+", type=Path)
    for command in encoder, evaluator:
        add_output_arguments(command)
        command.add_argument("--scheduler", metavar="ADDRESS", help="a running Dask scheduler")
        command.add_argument("--workers", type=positive, default=2, help="without a scheduler (default: 2)")
        command.add_argument("--nvc", default="nvc", metavar="PATH", help="the program, on every machine")
    return parser


def main() -> None:
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    arguments, options = make_parser().parse_args(words[:split]), words[split + 1 :]
    encoding = arguments.command == "encode"
    for name in RESERVED if encoding else RESERVED[:2]:
        if has_option(options, name):
            raise InputError(f"{name} cannot be passed on to nvc")
    if arguments.output.exists() and not arguments.overwrite:
        raise InputError(f"{arguments.output}: exists; give -y to replace it")
    if str(arguments.output) == "-" or not arguments.output.parent.is_dir():
        raise InputError(f"{arguments.output}: must be a file in a folder that exists")
    for path in [arguments.input] if encoding else arguments.clips:
        if path.exists() and arguments.output.exists() and path.samefile(arguments.output):
            raise InputError(f"{arguments.output}: is an input")
    if not arguments.scheduler and not has_option(options, "--threads"):
        options.append(f"--threads={max(1, (os.cpu_count() or 1) // arguments.workers)}")
    (encode if encoding else evaluate)(arguments, options)


if __name__ == "__main__":
    run(main)
