"""SAM 2.1's three steps as torch modules, made of transformers' layers.

transformers' video session is not used: it keeps every frame, remembers every mask whether or not that is
believed, and hides all masks but one. pyproject.toml bounds the versions whose layers are called here.

`python -m MODULE WEIGHTS SIZE FOLDER` writes the steps as ONNX files, and prints a line for each. That runs
in a process of its own, so that a tracker on a CPU never holds torch.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import Sam2VideoConfig, Sam2VideoModel
from transformers.utils import logging

from parttrack_cli.errors import InputError
from parttrack_cli.trackers.net.network import onnxruntime
from parttrack_cli.trackers.sam.shapes import CELL, MEMORIES, blank_memory, steps

COLOURS = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's mean and spread of RGB
Tensors = tuple[torch.Tensor, ...]


class Step(torch.nn.Module):
    """One call of the network, on square pictures of `side` px. `example` has inputs of the right shapes."""

    example: Tensors

    def __init__(self, folder: Path, side: int) -> None:
        super().__init__()
        self.model, self.cells = _load(folder, side), side // CELL
        backbone = self.model.vision_encoder.backbone
        self.patch_positions = torch.nn.Buffer(backbone._get_pos_embed((side // 4, side // 4)))
        lateral, decoder = self.model.vision_encoder.neck.convs, self.model.mask_decoder
        self.to_fine = _joined(lateral[3], decoder.conv_s0)
        self.to_middle = _joined(lateral[2], decoder.conv_s1)
        line = (torch.arange(self.cells) + 0.5) / self.cells
        centres = torch.stack(torch.meshgrid(line, line, indexing="xy"), dim=-1)
        self.decoder_positions = torch.nn.Buffer(self.model.shared_image_embedding(centres).permute(2, 0, 1))

    def run(self, *inputs: Any) -> list[Any]:
        """Take and return arrays, as an exported step does. CUDA works in bfloat16, as SAM was trained."""
        device = self.patch_positions.device
        reduced = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        with torch.inference_mode(), torch.autocast(device.type, torch.bfloat16, enabled=reduced):
            outputs = self(*(torch.tensor(array, device=device) for array in inputs))
        return [output.float().cpu().numpy() for output in outputs]

    def encode(self, picture: torch.Tensor) -> Tensors:
        """Describe a (side, side, 3) BGR picture by features at 4, 8 and 16 px a cell."""
        encoder = self.model.vision_encoder
        mean, spread = picture.new_tensor(COLOURS)[..., None, None]
        pixels = (picture.permute(2, 0, 1)[[2, 1, 0]] - mean) / spread
        states = encoder.backbone.patch_embed(pixels[None]) + self.patch_positions
        stages = []
        for number, block in enumerate(encoder.backbone.blocks):
            states = block(states)
            if number in encoder.backbone.stage_ends:
                stages.append(states)
        fine = self.to_fine(stages[0]).permute(0, 3, 1, 2)
        middle = self.to_middle(stages[1]).permute(0, 3, 1, 2)
        return fine, middle, encoder.neck(stages)[0][1]

    def decode(self, features: Tensors, prompt: torch.Tensor, several: bool) -> Tensors:
        """Return the logits of one mask or of three, their predicted overlaps, and the logit of presence."""
        no_mask = self.model.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1)
        logits, qualities, _, presence = self.model.mask_decoder(
            features[2], self.decoder_positions[None], prompt, no_mask, several, features[:2]
        )
        return logits[0, 0], qualities[0, 0], presence[0, 0]


class Prompt(Step):
    """From a picture and a box's two corners in it, to the logits of the mask that the box means."""

    def __init__(self, folder: Path, side: int) -> None:
        super().__init__(folder, side)
        self.example = torch.zeros(side, side, 3), torch.zeros(4)

    def forward(self, picture: torch.Tensor, corners: torch.Tensor) -> Tensors:
        fine, middle, coarse = self.encode(picture)
        coarse = coarse + self.model.no_memory_embedding.view(1, -1, 1, 1)
        prompt = self.model.prompt_encoder(None, None, corners.view(1, 1, 4) - 0.5, None)[0]
        return self.decode((fine, middle, coarse), prompt, several=False)[:1]


class Segment(Step):
    """From a picture and the memories, to what `decode` gives for three masks, and the coarse features."""

    def __init__(self, folder: Path, side: int) -> None:
        super().__init__(folder, side)
        self.example = torch.zeros(side, side, 3), torch.tensor(np.vstack([blank_memory(side)] * MEMORIES))
        model, grid = self.model, ((1, 1, self.cells, self.cells), "cpu", torch.float32)
        self.picture_positions = torch.nn.Buffer(_tokens(model.vision_encoder.neck.position_encoding(*grid)))
        # The last code of age is that of a first picture. The other memories get the codes of old ones: in a
        # new one the network trusts position above appearance, and here that is always the crop's centre.
        ages = model.memory_temporal_positional_encoding[[-1, *range(3, 2 + MEMORIES)]]
        positions = _tokens(model.memory_encoder.position_encoding(*grid)) + ages
        self.memory_positions = torch.nn.Buffer(positions.flatten(0, 1))
        no_point = model.prompt_encoder(torch.zeros(1, 1, 1, 2), torch.tensor([[[-1]]]), None, None)[0]
        self.no_point = torch.nn.Buffer(no_point)

    def forward(self, picture: torch.Tensor, memories: torch.Tensor) -> Tensors:
        fine, middle, coarse = self.encode(picture)
        tokens = self.model.memory_attention(
            _tokens(coarse), memories, self.picture_positions, self.memory_positions
        )
        recalled = tokens.reshape(self.cells**2, -1).T.reshape(coarse.shape)
        return *self.decode((fine, middle, recalled), self.no_point, several=True), coarse


class Memorise(Step):
    """From a picture's coarse features and its mask, to one memory."""

    def __init__(self, folder: Path, side: int) -> None:
        super().__init__(folder, side)
        self.example = torch.zeros(1, self.model.hidden_dim, self.cells, self.cells), torch.zeros(side, side)

    def forward(self, coarse: torch.Tensor, mask: torch.Tensor) -> Tensors:
        config = self.model.config
        scaled = mask * config.sigmoid_scale_for_mem_enc + config.sigmoid_bias_for_mem_enc
        return (_tokens(self.model.memory_encoder(coarse, scaled[None, None])[0]),)


def load_step(folder: Path, kind: str, side: int) -> Step:
    """Load one of the steps that `shapes.steps` lists."""
    return {"prompt": Prompt, "segment": Segment, "memorise": Memorise}[kind](folder, side).eval()


def _load(folder: Path, side: int) -> Any:
    """Load the model for pictures of `side` px, in place of the 1024 px that it was trained on."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # transformers would call the published configuration deprecated.
    try:
        model, report = Sam2VideoModel.from_pretrained(
            folder, config=_resized(folder, side), dtype=torch.float32, output_loading_info=True
        )
        if report["missing_keys"]:
            raise ValueError(f"it lacks {min(report['missing_keys'])}")
    except Exception as error:  # A damaged file can raise anything.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{folder} does not load as a SAM 2.1 video model: {cause}") from error
    finally:
        logging.set_verbosity(verbosity)
    return model.requires_grad_(False)


def _resized(folder: Path, side: int) -> Any:
    config: Any = Sam2VideoConfig.from_pretrained(folder)
    cells = side // CELL
    config.image_size = config.prompt_encoder_config.image_size = side
    config.memory_attention_rope_feat_sizes = [cells, cells]
    config.mask_decoder_config.dynamic_multimask_via_stability = False
    # The last two stages see a small picture as one window, since their own windows would be mostly padding.
    backbone, window = config.vision_config.backbone_config, cells if cells <= 24 else 16
    backbone.window_size_per_stage = [*backbone.window_size_per_stage[:2], window, window // 2]
    return config


def _joined(first: Any, second: Any) -> torch.nn.Module:
    """Return one linear layer that does the work of two 1x1 convolutions, at a tenth of their cost."""
    layer, outer = torch.nn.Linear(first.in_channels, second.out_channels), second.weight.flatten(1)
    weight, bias = outer @ first.weight.flatten(1), outer @ first.bias + second.bias
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


def _tokens(cells: torch.Tensor) -> torch.Tensor:
    """Turn (1, channels, rows, columns) into (cells, 1, channels)."""
    return cells.flatten(2).permute(2, 0, 1)


def export(weights: Path, kind: str, side: int, path: Path) -> None:
    """Write one step, with 8-bit weights in its products."""
    from onnxruntime.quantization import quantize_dynamic  # It must load after telemetry is turned off.

    step, draft = load_step(weights, kind, side), path.with_suffix(".draft")
    torch.onnx.export(step, step.example, draft, dynamo=False, opset_version=20)
    del step
    # Without the reduced range, sums overflow on a CPU that lacks VNNI.
    quantize_dynamic(draft, draft, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
    # Fusing the graph now saves most of each later start. This level does not depend on the CPU.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(draft, options, ["CPUExecutionProvider"])
    draft.unlink()


if __name__ == "__main__":
    try:
        for kind, side in steps(int(sys.argv[2])):
            export(Path(sys.argv[1]), kind, side, Path(sys.argv[3], f"{kind}-{side}.onnx"))
            print(kind, flush=True)
    except InputError as error:
        sys.exit(str(error))
