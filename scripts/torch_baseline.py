#!/usr/bin/env python3
"""Times a model's network in PyTorch fp16, with torch.compile and CUDA graphs.

The graphs come from the model file. The weights are random, since their values do not change the time. Motion,
entropy coding and copies to the host are left out, so compare it with the network's stages in `nvc bench`.
"""

import argparse
import json
import statistics
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Node = dict[str, Any]
# Activations are [row, column, channel].
Tensors = dict[str, Tensor]

PORT_LEVEL = 3
DECODER_PORTS = {"detail": 96, "difference": 96, "side": 32}
ENCODER_PORTS = {"source_residual": 96, "fit": 32}
# Of 257 frames with one keyframe, before any moves up a class.
CLASS_FRAMES = {"keyframe": 1, "anchor": 16, "middle": 48, "leaf": 192}


def read_graphs(path: Path) -> dict[str, list[Node]]:
    data = path.read_bytes()
    if data[:4] != b"NVCM":
        raise SystemExit(f"{path} is not a model file")
    (size,) = struct.unpack_from("<Q", data, 16)
    description = json.loads(data[24 : 24 + size])
    if "graph" in description:
        return {"all": description["graph"]}
    return {graph["name"]: graph["nodes"] for graph in description["graphs"]}


def reads(node: Node) -> list[str]:
    """What a decoder needs for the node."""
    names: list[str] = [source["tensor"] for source in node.get("inputs", [])] + node.get("passes", [])
    return names + [node[key] for key in ("input", "addend", "parameters") if key in node]


def decoder_nodes(nodes: list[Node]) -> list[Node]:
    hidden = set(ENCODER_PORTS)
    for node in nodes:
        if hidden.intersection(reads(node)):
            hidden.add(node["name"])
    return [node for node in nodes if node["name"] not in hidden]


def split_phases(x: Tensor) -> Tensor:
    """To [row / 2, column / 2, phase, channel], over zero padding."""
    x = functional.pad(x, (0, 0, 0, x.shape[1] % 2, 0, x.shape[0] % 2))
    return x.unflatten(1, (-1, 2)).unflatten(0, (-1, 2)).transpose(1, 2).flatten(2, 3)


def join_phases(x: Tensor) -> Tensor:
    return x.unflatten(2, (2, 2)).transpose(1, 2).flatten(2, 3).flatten(0, 1)


class Network:
    """Calling it runs the nodes. The first call also makes their weights."""

    def __init__(self, nodes: list[Node], encoding: bool, width: int, height: int, device: str) -> None:
        self.nodes = nodes if encoding else decoder_nodes(nodes)
        self.encoding = encoding
        self.size = (height, width)
        self.device = device
        self.masks = {node["name"]: node["groups"] for node in nodes if node["operation"] == "latent"}
        self.weights: Tensors = {}

    def grid(self, level: int) -> tuple[int, int]:
        return -(-self.size[0] >> level), -(-self.size[1] >> level)

    def weight(self, name: str, *shape: int) -> Tensor:
        if name not in self.weights:
            self.weights[name] = torch.randn(shape, dtype=torch.float16, device=self.device) / 32
        return self.weights[name]

    def dense(self, name: str, x: Tensor, outputs: int) -> Tensor:
        return functional.linear(
            x, self.weight(name, outputs, x.shape[-1]), self.weight(name + ".bias", outputs)
        )

    def linear(self, node: Node, tensors: Tensors) -> Tensor:
        name, channels, phased = node["name"], node["channels"], node.get("phases", 1) == 4
        rows, columns = self.grid(node["level"])
        samplings = [source.get("sampling", "same") for source in node["inputs"]]
        from_parents = phased and set(samplings) == {"parent"}
        parts = []
        for source, sampling in zip(node["inputs"], samplings, strict=True):
            x = tensors[source["tensor"]]
            if sampling.startswith("child"):
                x = split_phases(x)[:, :, int(sampling[-1])]
            elif sampling == "parent" and not from_parents:
                x = x.repeat_interleave(2, 0).repeat_interleave(2, 1)[:rows, :columns]
            parts.append(x.abs() if source.get("absolute") else x)
        x = torch.cat(parts, -1)
        if from_parents:
            y = join_phases(self.dense(name, x, 4 * channels).unflatten(2, (4, channels)))
        elif phased:
            y = torch.einsum("rcpk,pnk->rcpn", split_phases(x), self.weight(name, 4, channels, x.shape[-1]))
            y = join_phases(y + self.weight(name + ".bias", 4, channels))
        else:
            y = self.dense(name, x, channels)
        y = y[:rows, :columns]
        return y + tensors[node["addend"]] if "addend" in node else y

    def product(self, name: str, x: Tensor, outputs: int) -> Tensor:
        return functional.linear(x, self.weight(name, outputs, x.shape[-1]))

    def convolve(self, name: str, x: Tensor, outputs: int, kernel: int, groups: int = 1) -> Tensor:
        taps = self.weight(name, outputs, x.shape[-1] // groups, kernel, kernel)
        y = functional.conv2d(x[None].permute(0, 3, 1, 2), taps, padding=kernel // 2, groups=groups)
        return y[0].permute(1, 2, 0)

    def block(self, node: Node, x: Tensor) -> Tensor:
        name, channels = node["name"], node["channels"]
        filtered = self.convolve(name + ".depthwise", x, channels, 3, channels)
        hidden = self.dense(name + ".expand", filtered, node["groups"] * channels)
        return x + self.product(name + ".project", functional.hardswish(hidden), channels)

    def hard_depth_conv(self, node: Node, x: Tensor) -> Tensor:
        name, channels = node["name"], node["channels"]
        mixed = self.dense(name + ".mix_in", x, channels).relu()
        filtered = self.convolve(name + ".depthwise", mixed, channels, 3, channels)
        x = x + self.product(name + ".mix_out", filtered, channels)
        hidden = self.dense(name + ".expand", x, 2 * node["groups"] * channels)
        first, second = (hidden * (hidden + 0.5).clamp(0, 1)).chunk(2, -1)
        return x + self.product(name + ".project", first + second, channels)

    def subpel_conv_2x(self, node: Node, x: Tensor) -> Tensor:
        rows, columns = self.grid(node["level"])
        phases = self.convolve(node["name"], x, 4 * node["channels"], node["kernel"])
        return join_phases(phases.unflatten(2, (4, -1)))[:rows, :columns]

    def latent(self, node: Node, tensors: Tensors) -> Tensor:
        channels = node["channels"]
        means = tensors[node["parameters"]][..., :channels]
        if self.encoding:
            groups = split_phases(tensors[node["latent"]]).unflatten(3, (-1, channels))
            chosen = torch.stack(
                [groups[:, :, phase, group] for phase, group in enumerate(node["groups"])], 2
            )
            symbols = (join_phases(chosen)[: means.shape[0], : means.shape[1]] - means).round()
        else:
            symbols = self.weight(node["name"] + ".symbols", *means.shape)
        tensors[node["magnitudes"]] = symbols.abs()
        return symbols + means

    def merge(self, node: Node, tensors: Tensors) -> Tensor:
        rows, columns = self.grid(node["level"])
        phases = []
        for phase in range(4):
            order = sorted(node["passes"], key=lambda name: self.masks[name][phase])
            phases.append(torch.cat([split_phases(tensors[name])[:, :, phase] for name in order], -1))
        return join_phases(torch.stack(phases, 2))[:rows, :columns]

    def pool(self, node: Node, x: Tensor) -> Tensor:
        levels = {other["name"]: other["level"] for other in self.nodes}
        size = 1 << (node["level"] - levels.get(node["input"], PORT_LEVEL))
        return functional.avg_pool2d(x.permute(2, 0, 1), size, ceil_mode=True).permute(1, 2, 0)

    def __call__(self, ports: Tensors) -> list[Tensor]:
        tensors = dict(ports)
        for node in self.nodes:
            operation = node["operation"]
            if operation in ("linear", "float_linear"):
                result = self.linear(node, tensors)
            elif operation == "block":
                result = self.block(node, tensors[node["input"]])
            elif operation == "hard_depth_conv":
                result = self.hard_depth_conv(node, tensors[node["input"]])
            elif operation == "subpel_conv_2x":
                result = self.subpel_conv_2x(node, tensors[node["input"]])
            elif operation == "pool":
                result = self.pool(node, tensors[node["input"]])
            elif operation == "latent":
                result = self.latent(node, tensors)
            elif operation == "merge":
                result = self.merge(node, tensors)
            else:
                raise SystemExit(f"the baseline lacks the operation '{operation}'")
            tensors[node["name"]] = result
        return [x for name, x in tensors.items() if name.rpartition(".")[2] in ("residual", "gates")]

    def random_ports(self) -> Tensors:
        ports = DECODER_PORTS | ENCODER_PORTS if self.encoding else DECODER_PORTS
        return {
            name: torch.randn((*self.grid(PORT_LEVEL), channels), dtype=torch.float16, device=self.device)
            for name, channels in ports.items()
        }


def replay_milliseconds(run: Callable[[], object]) -> float:
    """The median time of a CUDA graph of `run`."""
    replays = 50
    for _ in range(3):
        run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    times = []
    for _ in range(7):
        torch.cuda.synchronize()
        began = time.perf_counter()
        for _ in range(replays):
            graph.replay()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - began) * 1000 / replays)
    return statistics.median(times)


def time_network(network: Network) -> float:
    ports = network.random_ports()
    network(ports)
    torch.compiler.reset()
    compiled = torch.compile(network.__call__, fullgraph=True, dynamic=False)
    return replay_milliseconds(lambda: compiled(ports))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an .nvm file")
    parser.add_argument("--width", type=int, default=1920)
    parser.add_argument("--height", type=int, default=1080)
    parser.add_argument("--direction", choices=("encode", "decode"), help="default: both")
    args = parser.parse_args()
    graphs = read_graphs(args.model)
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no CUDA GPU")
    torch.backends.cudnn.benchmark = True
    width, height = (-(-side // 16) * 16 for side in (args.width, args.height))
    for direction in [args.direction] if args.direction else ["encode", "decode"]:
        times = [
            time_network(Network(nodes, direction == "encode", width, height, "cuda"))
            for nodes in graphs.values()
        ]
        milliseconds = statistics.fmean(times, [CLASS_FRAMES.get(name, 1) for name in graphs])
        print(
            f"{direction} network: {milliseconds:.3f} ms a frame, {1000 / milliseconds:.0f} fps", flush=True
        )


if __name__ == "__main__":
    main()
