#!/usr/bin/env python3
"""Converts videos and photos to Y4M, for an nvc-train that was built without libav.

Needs numpy and opencv-python-headless. The output is 8-bit 4:2:0 in BT.709's limited range.
"""

import argparse
import itertools
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]

BGR_TO_YUV = np.array(
    [[0.0620, 0.6142, 0.1826, 16], [0.4392, -0.3386, -0.1006, 128], [-0.0403, -0.3989, 0.4392, 128]]
)


def pictures_in(path: Path) -> Iterator[Picture]:
    if cv2.haveImageReader(str(path)):
        if (photo := cv2.imread(str(path))) is not None:
            yield np.asarray(photo, np.uint8)
        return
    video = cv2.VideoCapture(str(path))
    while (read := video.read())[0]:
        yield np.asarray(read[1], np.uint8)


def frame_bytes(picture: Picture) -> bytes:
    luma, *chroma = cv2.split(cv2.transform(picture, BGR_TO_YUV))
    half = ((picture.shape[1] + 1) // 2, (picture.shape[0] + 1) // 2)
    planes = [luma, *(cv2.resize(plane, half, interpolation=cv2.INTER_AREA) for plane in chroma)]
    return b"".join([b"FRAME\n", *(plane.tobytes() for plane in planes)])


def convert(source: Path, target: Path) -> bool:
    pictures = pictures_in(source)
    first = next(pictures, None)
    if first is None:
        print(f"skipping {source}: it is not a video or photo that OpenCV reads", file=sys.stderr)
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("xb") as output:
        output.write(f"YUV4MPEG2 W{first.shape[1]} H{first.shape[0]} F25:1 Ip C420jpeg\n".encode())
        output.writelines(map(frame_bytes, itertools.chain([first], pictures)))
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="searched with its subfolders")
    parser.add_argument("output", type=Path, help="a new folder; a/b.mp4 becomes a/b.mp4.y4m in it")
    args = parser.parse_args()
    if not args.folder.is_dir():
        sys.exit(f"{args.folder} is not a folder")
    if args.output.exists():
        sys.exit(f"{args.output} exists already")
    sources = sorted(path for path in args.folder.rglob("*") if path.is_file())
    targets = [args.output / f"{path.relative_to(args.folder)}.y4m" for path in sources]
    with ThreadPoolExecutor() as pool:
        converted = sum(pool.map(convert, sources, targets))
    print(f"converted {converted} of {len(sources)} files", file=sys.stderr)
    sys.exit(0 if converted else 1)


if __name__ == "__main__":
    main()
