"""Times the reader: in order, opening a further file, and random clips beside OpenCV on H.264."""

import argparse
import multiprocessing
import os
import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nvc
import torch

CLIP_FRAMES = 16
FILES = 100


def in_order(path: Path, device: str) -> None:
    video = nvc.VideoDecoder(path, device=device)
    rates = []
    for _ in range(4):
        start = time.perf_counter()
        for frame in video:
            torch.from_dlpack(frame)
        rates.append(len(video) / (time.perf_counter() - start))
    print(
        f"{path.name} in order, as RGB tensors: {statistics.median(rates[1:]):.0f} fps (cold: {rates[0]:.0f})"
    )


def opening(paths: list[Path], device: str) -> None:
    def median_ms(action: Callable[[Path], object], files: list[Path]) -> float:
        times = []
        for path in files:
            start = time.perf_counter()
            action(path)
            times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times)

    opened = median_ms(lambda path: len(nvc.VideoDecoder(path, device=device)), paths)
    first = median_ms(lambda path: nvc.VideoDecoder(path, device=device)[0], paths[:9])
    print(f"opening a further file: {opened:.2f} ms; with its first frame: {first:.1f} ms")


def nvc_clips(paths: list[Path], device: str, threads: int, seconds: float) -> float:
    def work(seed: int) -> int:
        choice, count = random.Random(seed), 0
        while time.perf_counter() < end:
            video = nvc.VideoDecoder(choice.choice(paths), device=device)
            first = choice.randrange(len(video) - CLIP_FRAMES + 1)
            torch.from_dlpack(video[first : first + CLIP_FRAMES])
            count += 1
        return count

    with ThreadPoolExecutor(threads) as pool:
        # The first round fills the pools of memory.
        for length in (seconds / 3, seconds):
            start = time.perf_counter()
            end = start + length
            clips = sum(pool.map(work, range(threads)))
    return clips / (time.perf_counter() - start)


def opencv_clips(paths: list[Path], seed: int, seconds: float) -> float:
    """On one core. The frames stay in host memory, so their upload is not counted against it."""
    import cv2

    cv2.setNumThreads(1)
    choice, count, start = random.Random(seed), 0, time.perf_counter()
    while time.perf_counter() < start + seconds:
        video = cv2.VideoCapture(str(choice.choice(paths)), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        length = int(video.get(cv2.CAP_PROP_FRAME_COUNT))
        video.set(cv2.CAP_PROP_POS_FRAMES, choice.randrange(length - CLIP_FRAMES + 1))
        if not all(video.read()[0] for _ in range(CLIP_FRAMES)):
            raise RuntimeError("OpenCV lost a frame")
        count += 1
    return count / (time.perf_counter() - start)


def copies(path: Path, folder: str) -> list[Path]:
    return [Path(shutil.copy(path, f"{folder}/{index}{path.suffix}")) for index in range(FILES)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stream", type=Path, help="an .nvc file")
    parser.add_argument("--h264", type=Path, nargs="*", default=[], help="the same video, at the same PSNR")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=3, help="for each rate of clips; 0 leaves them out")
    options = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        # These fork, so they come before CUDA starts.
        for other in options.h264:
            paths = copies(other, folder)
            with multiprocessing.get_context("fork").Pool(cores) as pool:
                rate = sum(
                    pool.starmap(opencv_clips, [(paths, seed, options.seconds) for seed in range(cores)])
                )
            print(f"{other.name}, {other.stat().st_size} bytes, OpenCV on {cores} cores: {rate:.1f} clips/s")
        in_order(options.stream, options.device)
        if options.seconds > 0:
            paths = copies(options.stream, folder)
            opening(paths, options.device)
            for threads in (1, 4):
                rate = nvc_clips(paths, options.device, threads, options.seconds)
                print(
                    f"{options.stream.stat().st_size} bytes, nvc from {threads} threads: {rate:.1f} clips/s"
                )


if __name__ == "__main__":
    main()
