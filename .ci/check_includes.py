"""Checks that each folder includes only what it may use."""

import re
import subprocess
import sys
from pathlib import Path

CORE = ("kernels/", "nn/", "entropy/", "codec/")

# Besides itself. An entry is the start of a path.
MAY_USE: dict[str, tuple[str, ...]] = {
    "kernels/": (),
    "nn/": ("kernels/",),
    "entropy/": ("kernels/",),
    "codec/": CORE,
    "include/": (),
    "apps/common/": ("codec/", "io/", "kernels/runtime/"),
    "io/": ("codec/common/frame.h", "codec/common/track.h", "kernels/runtime/error.h"),
    "apps/eval/": ("codec/", "io/", "kernels/runtime/error.h", "kernels/runtime/device.h"),
    "apps/train/": (*CORE, "io/", "apps/common/"),
    "apps/kernel_bench/": ("kernels/",),
    "apps/nvc/": (*CORE, "io/", "apps/common/", "apps/eval/"),
    "tests/": (*CORE, "io/", "apps/"),
}

# The only folders that may include these libraries.
CONFINED: dict[str, tuple[str, ...]] = {
    "libav": ("io/libav/",),
    "libsw": ("io/libav/",),
    "opencv": ("apps/eval/", "apps/train/", "tests/"),
    "ATen/": ("apps/train/runtime/", "tests/train/"),
    "c10/": ("apps/train/runtime/",),
    "torch/": ("apps/train/runtime/autograd.cpp",),
    "CLI/": ("apps/",),
    "cuda": ("kernels/", "tests/"),
}

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def is_allowed(folder: str, path: str, header: str, quoted: bool) -> bool:
    if quoted or header.startswith(tuple(MAY_USE)):
        return ".." not in header and header.startswith((folder, *MAY_USE[folder]))
    return all(path.startswith(users) for name, users in CONFINED.items() if header.startswith(name))


def faults_in(path: str) -> list[str]:
    folder = next((name for name in MAY_USE if path.startswith(name)), None)
    if folder is None:
        return [f"{path}: its folder has no row in {Path(__file__).name}"]
    lines = enumerate(Path(path).read_text(encoding="utf-8").splitlines(), 1)
    return [
        f"{path}:{number}: {folder} may not include {match[2]}"
        for number, line in lines
        if (match := INCLUDE.match(line)) and not is_allowed(folder, path, match[2], match[1] == '"')
    ]


def main() -> int:
    patterns = ["*.h", "*.cpp", "*.cuh", "*.cu"]
    paths = subprocess.check_output(["git", "ls-files", "--", *patterns], text=True).splitlines()
    faults = [fault for path in paths for fault in faults_in(path)]
    print("\n".join(faults) or f"The includes of {len(paths)} files follow the layout.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
