#!/usr/bin/env python3
"""Converts a checkpoint of the PyTorch design study to an nvc model file.

Needs torch, numpy and xxhash. docs/model-format.md describes what it writes.
"""

import argparse
import json
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

Array = NDArray[Any]

PASSES = 4
# The study numbers a 2x2 block's positions clockwise; pass k codes group k xor that number.
STUDY_PHASES = (0, 1, 3, 2)
LEVELS = 128
MIN_SCALE, MAX_SCALE = 0.11, 128.0
LOGISTIC_WIDTH = 0.4
SKIP_SCALE = 0.2
# The QPs, then the gaps to the references' QPs, that training covered.
CONDITION_LIMITS = (14, 48, 0, 8)


@dataclass
class Input:
    tensor: str
    weights: Array  # [phases * outputs, channels]
    sampling: str = "same"
    absolute: bool = False


class Builder:
    """Collects the nodes and arrays of a model file."""

    def __init__(self, study: dict[str, Array]) -> None:
        self.study = study
        self.nodes: list[dict[str, Any]] = []
        self.arrays: dict[str, Array] = {}
        self.shapes: dict[str, tuple[int, int]] = {}

    def node(self, operation: str, name: str, level: int, channels: int, element: str, **fields: Any) -> str:
        self.shapes[name] = level, channels
        shape = {"level": level, "channels": channels, "element": element}
        self.nodes.append({"operation": operation, "name": name, **shape, **fields})
        return name

    def floats(self, name: str, values: Any) -> None:
        self.arrays[name] = np.asarray(values, np.float32)

    def matrix(self, name: str, weights: Array) -> None:
        scales = (np.maximum(np.abs(weights).max(1), 1e-12) / 127).astype(np.float32)
        self.arrays[f"{name}.weights"] = np.rint(weights / scales[:, None]).astype(np.int8)
        self.floats(f"{name}.scales", scales)

    def linear(
        self,
        name: str,
        level: int,
        inputs: list[Input],
        bias: Array | None = None,
        element: str = "bf16",
        operation: str = "linear",
        **fields: Any,
    ) -> str:
        rows = len(inputs[0].weights)
        self.floats(f"{name}.bias", np.zeros(rows) if bias is None else bias)
        for i, item in enumerate(inputs):
            weights = np.pad(item.weights, ((0, 0), (0, -item.weights.shape[1] % 32)))
            if operation == "linear":
                self.matrix(f"{name}.{i}", weights)
            else:
                self.floats(f"{name}.{i}.weights", weights)
        described = [{"tensor": i.tensor, "sampling": i.sampling, "absolute": i.absolute} for i in inputs]
        channels = rows // fields.get("phases", 1)
        return self.node(operation, name, level, channels, element, inputs=described, **fields)

    def layer(self, name: str) -> tuple[Array, Array]:
        return self.study[f"{name}.weight"], self.study[f"{name}.bias"]

    def blocks(self, prefix: str, tensor: str) -> str:
        level, channels = self.shapes[tensor]
        for key in sorted(k for k in self.study if k.startswith(f"{prefix}.") and k.endswith(".depthwise")):
            name = key.removesuffix(".depthwise")
            expand, bias = self.layer(f"{name}.expand")
            groups = len(expand) // channels
            self.floats(key, self.study[key][:, 0].transpose(2, 1, 0))
            self.matrix(f"{name}.expand", expand)
            self.floats(f"{name}.bias", bias)
            self.matrix(f"{name}.project", np.vstack(np.hsplit(self.study[f"{name}.project.weight"], groups)))
            tensor = self.node("block", name, level, channels, "bf16", input=tensor, groups=groups)
        return tensor

    def upsample(self, name: str, tensor: str, **fields: Any) -> str:
        weights, bias = self.layer(name)
        level = self.shapes[tensor][0] - 1
        return self.linear(name, level, [Input(tensor, weights, "parent")], bias, phases=4, **fields)

    def latent(self, name: str, latent: str, parameters: str, groups: list[int]) -> str:
        level, channels = self.shapes[parameters]
        fields = {"latent": latent, "parameters": parameters, "groups": groups}
        return self.node("latent", name, level, channels // 2, "float", magnitudes=f"{name}.size", **fields)

    def to_bytes(self) -> bytes:
        arrays = [
            {"name": name, "type": values.dtype.name.replace("float32", "float"), "count": values.size}
            for name, values in self.arrays.items()
        ]
        text = json.dumps({"graph": self.nodes, "arrays": arrays}, separators=(",", ":")).encode()
        body = struct.pack("<Q", len(text)) + text + b"".join(a.tobytes() for a in self.arrays.values())
        return b"NVCM" + struct.pack("<IQ", 1, xxhash.xxh3_64_intdigest(body)) + body


def folded(tensor: str, weights: Array) -> list[Input]:
    return [Input(tensor, part, f"child{i}") for i, part in enumerate(np.hsplit(weights, 4))]


def add_context(b: Builder) -> tuple[str, str]:
    weights, bias = b.layer("context_in")
    detail, difference, side = np.hsplit(weights, [96, 192])
    inputs = [Input("detail", detail), Input("difference", 2 * difference), Input("side", side)]
    fine = b.blocks("context8", b.linear("context_in", 3, inputs, bias, condition=0))
    weights, bias = b.layer("context_down")
    return fine, b.blocks("context16", b.linear("context_down", 4, folded(fine, weights), bias))


def add_analysis(b: Builder, fine: str, coarse: str) -> None:
    b.linear("analysis", 4, folded("source_residual", b.study["analysis"]), None, "float", "float_linear")
    weights, bias = b.layer("enc_in")
    residual, context, fit = np.hsplit(weights, [96, 224])
    inputs = [Input("source_residual", 2 * residual), Input(fine, context), Input("fit", 2 * fit)]
    hidden = b.blocks("enc8", b.linear("enc_in", 3, inputs, bias, condition=128))
    weights, bias = b.layer("enc_down")
    inputs = [*folded(hidden, weights[:, :512]), Input(coarse, weights[:, 512:])]
    hidden = b.blocks("enc16", b.linear("enc_down", 4, inputs, bias))
    weights, bias = b.layer("enc_out")
    b.linear("y", 4, [Input(hidden, weights)], bias, "float", addend="analysis")


def add_hyperprior(b: Builder, coarse: str) -> str:
    weights, bias = b.layer("hyper_in")
    inputs = [Input("y", weights[:, :256], absolute=True), Input(coarse, weights[:, 256:])]
    hidden = b.blocks("hyper16", b.linear("hyper_in", 4, inputs, bias))
    weights, bias = b.layer("hyper_down")
    hidden = b.blocks("hyper32", b.linear("hyper_down", 5, folded(hidden, weights), bias))
    weights, bias = b.layer("hyper_out")
    b.linear("z", 6, folded(hidden, weights), bias, "float")

    weights, bias = b.layer("hyper_prior")
    inputs = [Input(b.node("pool", "pooled", 6, 256, "bf16", input=coarse), weights)]
    parameters = b.linear("hyper_prior", 6, inputs, bias + np.repeat([0, 0.5], 64), "float", condition=768)
    hidden = b.blocks("prior32", b.upsample("hyper_up", b.latent("z_hat", "z", parameters, [0] * 4)))
    return b.blocks("prior", b.upsample("prior_up", hidden, addend=coarse, condition=256))


def add_passes(b: Builder, hidden: str) -> str:
    """The study computes every group and masks; here each phase gets only its own rows and columns."""

    def channels(k: int, phase: int, half: int) -> Array:
        return np.arange(64) + 64 * (k ^ phase) + 256 * half

    def columns_by_phase(weights: Array, k: int, half: int) -> Array:
        return np.vstack([weights[:, channels(k, phase, half)] for phase in STUDY_PHASES])

    for k in range(PASSES):
        if k > 0:
            weights = b.study[f"known.{k - 1}.weight"]
            inputs = [Input(f"pass{j}", columns_by_phase(weights, j, 0)) for j in range(k)]
            inputs.append(Input(f"pass{k - 1}.size", columns_by_phase(weights, k - 1, 1)))
            known = b.linear(f"known.{k - 1}", 4, inputs, phases=4, addend=hidden)
            hidden = b.blocks(f"refine.{k - 1}", known)
        weights, bias = b.layer(f"heads.{k}")
        rows = np.concatenate([channels(k, phase, half) for phase in STUDY_PHASES for half in (0, 1)])
        head = b.linear(f"heads.{k}", 4, [Input(hidden, weights[rows])], bias[rows], "float", phases=4)
        b.latent(f"pass{k}", "y", head, [k ^ phase for phase in STUDY_PHASES])
    b.node("merge", "y_hat", 4, 256, "float", passes=[f"pass{k}" for k in range(PASSES)])
    return hidden


def add_synthesis(b: Builder, prior: str, fine: str) -> None:
    weights, bias = b.layer("dec_in")
    inputs = [Input("y_hat", weights[:, :256]), Input(prior, weights[:, 256:])]
    hidden = b.blocks("dec16", b.linear("dec_in", 4, inputs, bias, condition=512))
    hidden = b.blocks("dec8", b.upsample("dec_up", hidden, addend=fine))
    inputs = [Input("y_hat", b.study["synthesis"], "parent")]
    b.linear("synthesis", 3, inputs, None, "float", "float_linear", phases=4)
    weights, bias = b.layer("dec_out")
    b.linear("residual", 3, [Input(hidden, weights)], bias, "float", addend="synthesis")
    weights, bias = b.layer("gate_out")
    b.linear(
        "gates", 3, [Input(hidden, np.pad(weights, ((0, 8), (0, 0))) / 4)], np.pad(bias, (0, 8)) / 4, "float"
    )


def add_conditions(b: Builder) -> None:
    for name, layer in (("hidden", "condition.0"), ("output", "condition.2")):
        weights, bias = b.layer(layer)
        b.floats(f"condition.{name}.weights", weights.T)
        b.floats(f"condition.{name}.bias", bias)
    x = np.linspace(-16, 16, 513)
    b.floats("condition.silu", x / (1 + np.exp(-x)))
    b.floats("condition.limits", CONDITION_LIMITS)
    b.floats("steps", 2 ** ((np.arange(256) / 3 - 8 - 4) / 6))


def frequency_bounds(scale: float) -> Array:
    """A discretised logistic in rank order (0, 1, -1, ...), then the escape."""
    width = LOGISTIC_WIDTH * scale
    tails = 1 / (1 + np.exp((np.arange(max(1, round(8 * width)) + 1) + 0.5) / width))
    masses = np.concatenate([[1 - 2 * tails[0]], np.repeat(-np.diff(tails), 2), [2 * tails[-1]]])
    frequencies = np.maximum(np.rint(masses * 65536), 1).astype(np.int64)
    excess = int(frequencies.sum()) - 65536
    # The most frequent entries absorb the rounding.
    np.subtract.at(frequencies, np.arange(abs(excess)) % max(1, int(width)), np.sign(excess))
    return np.concatenate([[0], np.cumsum(frequencies)])


def add_entropy_tables(b: Builder) -> None:
    def spacing(scale: Array) -> Array:
        """Levels lie closer at small scales, where the odds of a nonzero symbol change fastest."""
        return np.asarray(np.log(scale) - 0.3 / scale)

    dense = np.geomspace(MIN_SCALE, MAX_SCALE, 100_000)
    spaced = spacing(dense)
    scales = np.interp(np.linspace(spaced[0], spaced[-1], LEVELS), spaced, dense)
    tables = [frequency_bounds(scale) for scale in scales]
    b.arrays["entropy.bounds"] = np.concatenate(tables).astype(np.uint32)
    b.arrays["entropy.firsts"] = np.cumsum([0] + [len(table) for table in tables]).astype(np.uint32)
    entry = np.arange(9 * 256)
    raw = 2.0 ** (entry // 256) * (1 + (entry % 256 + 0.5) / 256) - 5
    wanted = np.logaddexp(0, 2 * raw) / 2 + MIN_SCALE
    b.arrays["entropy.levels"] = np.abs(spacing(wanted)[:, None] - spacing(scales)).argmin(1).astype(np.uint8)
    b.arrays["entropy.skip_below"] = np.array([np.sum(scales < SKIP_SCALE)], np.uint8)


def convert(study: dict[str, Array]) -> bytes:
    builder = Builder(study)
    fine, coarse = add_context(builder)
    add_analysis(builder, fine, coarse)
    add_synthesis(builder, add_passes(builder, add_hyperprior(builder, coarse)), fine)
    add_conditions(builder)
    add_entropy_tables(builder)
    return builder.to_bytes()


def main() -> None:
    import torch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    weights = torch.load(args.checkpoint, map_location="cpu", weights_only=True)["weights"]
    args.output.write_bytes(convert({name: values.double().numpy() for name, values in weights.items()}))


if __name__ == "__main__":
    main()
