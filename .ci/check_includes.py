"""Checks that each folder includes only what it may use."""

import re
import subprocess
import sys
from pathlib import Path

RUNTIME = ("kernels/runtime/",)
# What a decoder's kernels take. Pictures and motion fields describe each other.
PICTURES = ("kernels/picture/", "kernels/motion/")
FAMILIES = (*RUNTIME, "kernels/gemm/", "kernels/latent/", *PICTURES)
TABLE = (*FAMILIES, "kernels/table.h")
BACK_END = (*TABLE, "kernels/search/", "kernels/gradient/", "kernels/tensor/", "kernels/cell_kernels.h")
NETWORK = (*TABLE, "kernels/trellis_format.h", "nn/")
SYNTAX = (*TABLE, "entropy/", "codec/common/", "codec/syntax/")
DECODER = (*SYNTAX, *NETWORK, "codec/decoder/")
CORE = ("kernels/", "nn/", "nn/backward/", "nn/layers/", "nn/compress/", "entropy/", "codec/")

# What each folder may use besides itself. The longest row that starts a path is its folder. An entry
# that is no row stands for every path that starts with it.
MAY_USE: dict[str, tuple[str, ...]] = {
    "kernels/runtime/": (),
    "kernels/gemm/": RUNTIME,
    "kernels/latent/": (*RUNTIME, "kernels/gemm/"),
    "kernels/picture/": FAMILIES,
    "kernels/motion/": FAMILIES,
    "kernels/search/": FAMILIES,
    "kernels/gradient/": FAMILIES,
    "kernels/trellis_format.h": (*RUNTIME, "kernels/gemm/", "kernels/tensor/elements.h"),
    "kernels/tensor/": (*TABLE, "kernels/trellis_format.h"),
    "kernels/table.h": BACK_END,
    "kernels/cell_kernels.h": BACK_END,
    "kernels/reference/": BACK_END,
    "kernels/cpu/": (*BACK_END, "kernels/reference/"),
    "kernels/cuda/": BACK_END,
    "kernels/open_device.cpp": (*RUNTIME, "kernels/cpu/", "kernels/cuda/"),
    "kernels/ops/": (*TABLE, "kernels/tensor/"),
    "entropy/": TABLE,
    "nn/": NETWORK,
    "nn/backward/": (*NETWORK, "kernels/gradient/"),
    "nn/layers/": (*NETWORK, "kernels/ops/"),
    "nn/compress/": (*NETWORK, "kernels/ops/", "nn/layers/"),
    "codec/common/": (*NETWORK, "entropy/"),
    "codec/syntax/": SYNTAX,
    "codec/decoder/": DECODER,
    "codec/encoder/": (*DECODER, "kernels/search/", "kernels/gradient/", "nn/backward/"),
    "codec/container/": DECODER,
    "codec/api/": (*SYNTAX, "codec/decoder/", "codec/container/"),
    "codec/api/encoder.cpp": (*RUNTIME, "codec/api/", "codec/common/", "codec/container/", "codec/encoder/"),
    "include/": (),
    "bindings/": (),
    "plugins/": (),
    "io/": (
        *(f"codec/common/{name}.h" for name in ("frame", "packet_spool", "track")),
        "codec/container/trim.h",
        *RUNTIME,
    ),
    "apps/common/": (*RUNTIME, "codec/common/", "codec/encoder/", "io/"),
    "apps/eval/": (*RUNTIME, "codec/common/", "codec/decoder/", "codec/encoder/", "codec/container/", "io/"),
    "apps/train/": (*CORE, "io/", "apps/common/"),
    "apps/kernel_bench/": ("kernels/",),
    "apps/nvc/": (*CORE, "io/", "apps/common/", "apps/eval/"),
    "tests/": (*CORE, "io/", "apps/"),
}

# The only folders that may include these libraries.
CONFINED: dict[str, tuple[str, ...]] = {
    "libav": ("io/libav/", "plugins/ffmpeg/"),
    "libsw": ("io/libav/",),
    "opencv": ("apps/eval/", "apps/train/", "tests/"),
    "ATen/": ("apps/train/runtime/", "tests/train/"),
    "c10/": ("apps/train/runtime/",),
    "torch/": ("apps/train/runtime/autograd.cpp",),
    "CLI/": ("apps/",),
    "cuda": ("kernels/", "tests/"),
}

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def folder_of(path: str) -> str:
    return max((name for name in MAY_USE if path.startswith(name)), key=len, default="")


def is_allowed(folder: str, path: str, header: str, quoted: bool) -> bool:
    if quoted or folder_of(header):
        uses = (folder, *MAY_USE[folder])
        groups = tuple(name for name in uses if name not in MAY_USE)
        return ".." not in header and (folder_of(header) in uses or header.startswith(groups))
    return all(path.startswith(users) for name, users in CONFINED.items() if header.startswith(name))


def faults_in(path: str) -> list[str]:
    folder = folder_of(path)
    if not folder:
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
