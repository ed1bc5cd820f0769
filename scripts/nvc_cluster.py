#!/usr/bin/env python3
"""Spreads an encode by segment, or an evaluation by clip, over a Dask cluster.

Options after -- go to nvc. Every worker needs nvc, and the inputs under the same paths.
"""

import argparse
import contextlib
import functools
import itertools
import json
import logging
import os
import subprocess
import sys
import tempfile
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client, KilledWorker, LocalCluster, get_worker
from rd_results import InputError, add_output_arguments, merge, run, warn

# The script sets these itself, or they name files that the tasks would fight over.
RESERVED = (
    "-o",
    "--output",
    "--seek",
    "--frames",
    "-t",
    "--duration",
    "--target-size",
    "--filter",
    "--recon",
)
EXIT_FAILED = 1
# Success, wrong usage and a damaged input would only come again.
FINAL_EXITS = (0, 2, 3)
ATTEMPTS = 3
# Merging compares names in this form.
composed = functools.partial(unicodedata.normalize, "NFC")


class Outcome(NamedTuple):
    status: int
    data: bytes
    messages: str

    def is_past_the_end(self) -> bool:
        return self.status == EXIT_FAILED and ": has no frame " in self.messages


# These three run on the workers, which need not have this folder's modules.
def run_program(command: Sequence[str]) -> Outcome:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return Outcome(done.returncode, done.stdout, done.stderr.decode(errors="replace").strip())


def evaluate_clip(nvc: str, clip: str, options: Sequence[str]) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        outcome = run_program([nvc, "eval", clip, "-o", folder, "--no-report", "--quiet", *options])
        results = Path(folder, "results.json")
        return outcome._replace(data=results.read_bytes() if results.exists() else b"")


def attempt(work: Callable[..., Outcome], *arguments: Any) -> tuple[Outcome, str]:
    """Also names the worker."""
    try:
        return work(*arguments), get_worker().address
    except OSError as error:
        return Outcome(EXIT_FAILED, b"", str(error)), get_worker().address


class Task:
    """Work that is tried again if it fails, on another worker if there is one."""

    def __init__(self, client: Any, priority: int, *call: Any) -> None:
        self.client = client
        self.submit = functools.partial(client.submit, attempt, *call, pure=False, priority=priority)
        self.future = self.submit()

    def result(self) -> Outcome:
        failed_on: list[str] = []
        while True:
            try:
                outcome, worker = self.future.result()
            except KilledWorker:
                raise InputError(
                    "one task has brought down several workers; are they short of memory?"
                ) from None
            outcome = Outcome(*outcome)
            failed_on.append(worker)
            if outcome.status in FINAL_EXITS or outcome.is_past_the_end() or len(failed_on) == ATTEMPTS:
                return outcome
            warn(f"a task failed on {worker}, and is tried again: {last_words(outcome)}")
            others = [address for address in self.client.nthreads() if address not in failed_on]
            self.future = self.submit(workers=others, allow_other_workers=True) if others else self.submit()


def last_words(outcome: Outcome) -> str:
    lines = outcome.messages.splitlines()
    return lines[-1] if lines and outcome.status > 0 else f"nvc ended with status {outcome.status}"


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


def segments(client: Any, arguments: argparse.Namespace, options: Sequence[str]) -> Iterator[Outcome]:
    """Yields segments without end, since only decoding tells how many frames an input has."""
    command = [arguments.nvc, "encode", str(arguments.input.absolute()), "-o", "-"]
    if not has_option(options, "--keyframe-every"):
        command.append(f"--keyframe-every={arguments.segment}")
    if not has_option(options, "--keyint"):
        command.append(f"--keyint={arguments.segment}")
    running: deque[Task] = deque()
    for number in itertools.count():
        own = [option for option in options if number == 0 or option != "--embed-model"]
        task = [*command, *own, f"--seek={number * arguments.segment}", f"--frames={arguments.segment}"]
        running.append(Task(client, -number, run_program, task))
        # Twice as many as can run keep fast workers busy while a slow one holds up the oldest.
        while len(running) > 2 * sum(client.nthreads().values()):
            yield running.popleft().result()


def checked(outcome: Outcome) -> bytes:
    if outcome.status != 0:
        raise InputError(last_words(outcome))
    return outcome.data


def encode(arguments: argparse.Namespace, options: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory(prefix=".nvc-", dir=arguments.output.parent) as folder:
        files: list[str] = []
        with connect(arguments) as client:
            for outcome in segments(client, arguments, options):
                if files and outcome.is_past_the_end():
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


def with_own_names(data: bytes, taken: set[str]) -> str:
    """Numbers the clips of a result file whose names are taken, as nvc eval does."""
    results = json.loads(data)
    renamed = {}
    for clip in results["clips"]:
        wanted = clip["name"]
        numbered = (f"{wanted} ({copy})" for copy in itertools.count(2))
        clip["name"] = renamed[wanted] = next(
            name for name in itertools.chain([wanted], numbered) if composed(name) not in taken
        )
        taken.add(composed(clip["name"]))
    for record in results["points"] + results["failures"]:
        if record.get("clip") in renamed:
            record["clip"] = renamed[record["clip"]]
    return json.dumps(results, ensure_ascii=False)


def evaluate(arguments: argparse.Namespace, options: Sequence[str]) -> None:
    with connect(arguments) as client:
        tasks = [
            Task(client, 0, evaluate_clip, arguments.nvc, str(clip.absolute()), options)
            for clip in arguments.clips
        ]
        outcomes = [task.result() for task in tasks]
    taken: set[str] = set()
    with tempfile.TemporaryDirectory() as folder:
        files = {Path(folder, f"{i}.json"): each.data for i, each in enumerate(outcomes) if each.data}
        for file, data in files.items():
            file.write_text(with_own_names(data, taken), encoding="utf-8")
        if files:
            merge(list(files)).save(arguments.output, arguments.overwrite)
    if failures := [outcome.messages or "nvc was killed" for outcome in outcomes if outcome.status != 0]:
        raise InputError("\n".join(failures))


def refuse_replacing_inputs(arguments: argparse.Namespace, inputs: list[Path], options: list[str]) -> None:
    """Only nvc knows a sequence's images. Without -y, it refuses the output before it does any work."""
    values = [Path(option.partition("=")[2] or option) for option in options]
    for path in inputs + values:
        if os.path.exists(path) and path.samefile(arguments.output):
            raise InputError(f"{arguments.output}: is an input")
    for path in inputs if arguments.output.is_file() else ():
        command = [arguments.nvc, "encode", str(path.absolute()), f"--output={arguments.output}"]
        if not path.is_fifo() and ": is the input" in run_program(command).messages:
            raise InputError(f"{arguments.output}: is an input")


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
    if arguments.output.exists():
        refuse_replacing_inputs(arguments, [arguments.input] if encoding else arguments.clips, options)
    if not arguments.scheduler and not has_option(options, "--threads"):
        options.append(f"--threads={max(1, len(os.sched_getaffinity(0)) // arguments.workers)}")
    (encode if encoding else evaluate)(arguments, options)


if __name__ == "__main__":
    run(main)
