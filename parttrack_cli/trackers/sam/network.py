"""SAM 2.1 on one small picture at a time. The only module that imports torch and transformers.

The layers are transformers' own. Its video session is not used: that keeps every frame, remembers every mask
whether or not it is believed, and hides all masks but one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import Sam2VideoConfig, Sam2VideoModel
from transformers.models.sam2_video.modeling_sam2_video import get_1d_sine_pe
from transformers.utils import logging

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box, Frame

Array = NDArray[np.float32]
Features = list[torch.Tensor]  # of one picture, each (1, channels, rows, columns), at 4, 8 and 16 px a cell

DETAIL = 2  # a box prompt needs a picture this many times as large, or its mask takes in background
MEAN, SPREAD = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)  # ImageNet's RGB


class Mask(NamedTuple):
    """One reading of where the target is."""

    logits: Array  # (side, side); positive on the target
    quality: float  # the network's prediction of its IoU with the true mask
    presence: float  # the logit that the target is in the picture at all
    token: Array  # the decoder's summary of the object


class Memory(NamedTuple):
    """A picture and its mask, as the network recalls them. Arrays, so that it can be pickled anywhere."""

    cells: Array  # (cells, 1, 64)
    pointer: Array  # (4, 1, 64)


class Network:
    """Holds no state of any target, so that all trackers in a process can share it."""

    def __init__(
        self, folder: str, side: int, device: str, dtype: torch.dtype, reload: Callable[[], "Network"]
    ) -> None:
        """`side` is that of the square pictures: a multiple of 32 px. Copies and pickles call `reload`."""
        self._reload = reload
        self.side, self.prompt_side = side, DETAIL * side
        self._device, self._dtype = torch.device(device), dtype
        with _quiet():
            model, report = Sam2VideoModel.from_pretrained(
                folder, config=_resized(folder, side), dtype=torch.float32, output_loading_info=True
            )
        if report["missing_keys"]:
            raise ValueError(f"it lacks {min(report['missing_keys'])}")
        self._model: Any = model.requires_grad_(False).to(self._device)
        self._prepare_positions()
        _speed_up_products(model, self._device, dtype)

    def __reduce__(self) -> tuple[Callable[[], "Network"], tuple[()]]:
        return self._reload, ()

    def _prepare_positions(self) -> None:
        """The position codes depend on the picture's size alone."""
        model, cells = self._model, self.side // 16

        def sines(layer: Any) -> torch.Tensor:
            return _tokens(layer.position_encoding((1, 1, cells, cells), self._device, torch.float32))

        def centres(count: int) -> torch.Tensor:
            line = (torch.arange(count, device=self._device) + 0.5) / count
            grid = torch.stack(torch.meshgrid(line, line, indexing="xy"), dim=-1)
            return model.shared_image_embedding(grid).permute(2, 0, 1)[None]

        counts, backbone = (cells, DETAIL * cells), model.vision_encoder.backbone
        self._patch_places = {4 * count: backbone._get_pos_embed((4 * count, 4 * count)) for count in counts}
        self._decoder_places = {count: centres(count) for count in counts}
        self._picture_places = sines(model.vision_encoder.neck)
        self._memory_places = sines(model.memory_encoder) + model.memory_temporal_positional_encoding
        ages = torch.linspace(0, 1, model.config.max_object_pointers_in_encoder, device=self._device)
        self._pointer_places = model.temporal_positional_encoding_projection_layer(
            get_1d_sine_pe(ages, model.hidden_dim)
        )

    def encode(self, picture: Frame) -> Features:
        """Describes a (side, side, 3) BGR picture. This is two thirds of the work."""
        model, backbone = self._model, self._model.vision_encoder.backbone
        with self._running():
            pixels = self._tensor((picture[None, ..., ::-1] - MEAN) / SPREAD).permute(0, 3, 1, 2)
            states, stages = backbone.patch_embed(pixels) + self._patch_places[len(picture) // 4], []
            for number, block in enumerate(backbone.blocks):
                states = block(states)
                if number in backbone.stage_ends:
                    stages.append(states)
            coarse, middle, fine = model.vision_encoder.neck(stages)[0][1:]
            return [model.mask_decoder.conv_s0(fine), model.mask_decoder.conv_s1(middle), coarse]

    def prompt(self, picture: Frame, box: Box) -> list[Mask]:
        """The masks that a box may mean. The picture has `prompt_side`; the box and the masks have `side`."""
        features = self.encode(picture)
        with self._running():
            corners = self._tensor([[[box.x, box.y, box.x + box.w, box.y + box.h]]]) - 0.5
            coarse = features[2] + self._model.no_memory_embedding.view(1, -1, 1, 1)
            prompt = self._model.prompt_encoder(None, None, corners, None)[0]
            return [
                mask for several in (False, True) for mask in self._decode(features, coarse, prompt, several)
            ]

    def find(self, features: Features, first: Memory, recent: Sequence[Memory]) -> list[Mask]:
        """Three masks for the remembered target. `recent` has up to three memories, the latest first."""
        model, memories = self._model, [first, *recent]
        with self._running():
            # Memories pass for old ones. In a new one the network trusts the place, which here is always
            # the crop's centre, above the looks. The last code is that of the prompted picture.
            ages = [-1, *range(3, 3 + len(recent))]
            content = [one.cells for one in memories] + [one.pointer for one in memories]
            places = [self._memory_places[age] for age in ages]
            places += [self._pointer_places[age + 1 or -1].expand(first.pointer.shape) for age in ages]
            attended = model.memory_attention(
                _tokens(features[2]),
                self._tensor(np.concatenate(content)),
                self._picture_places,
                torch.cat(places),
                len(memories) * len(first.pointer),
            )
            coarse = attended.reshape(-1, model.hidden_dim).T.reshape(features[2].shape)
            no_point = self._tensor([[[[0.0, 0.0]]]]), self._tensor([[[-1]]])
            return self._decode(
                features, coarse, model.prompt_encoder(*no_point, None, None)[0], several=True
            )

    def memorise(self, features: Features, mask: Mask) -> Memory:
        """What `find` needs in order to recall this mask of this picture."""
        model = self._model
        with self._running():
            inside = (self._tensor(mask.logits) > 0)[None, None]
            scaled = inside * model.config.sigmoid_scale_for_mem_enc + model.config.sigmoid_bias_for_mem_enc
            cells = model.memory_encoder(features[2], scaled)[0]
            pointer = model.object_pointer_proj(self._tensor(mask.token))
            return Memory(_array(_tokens(cells)), _array(pointer.view(-1, 1, model.mem_dim)))

    def _decode(self, features: Features, coarse: torch.Tensor, prompt: Any, several: bool) -> list[Mask]:
        no_mask = self._model.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1)
        logits, qualities, tokens, presence = self._model.mask_decoder(
            coarse, self._decoder_places[coarse.shape[-1]], prompt, no_mask, several, features[:2]
        )
        logits = torch.nn.functional.interpolate(logits[0].float(), self.side, mode="bilinear")
        rows = zip(_array(logits[0]), qualities[0, 0].tolist(), _array(tokens[0, 0]), strict=True)
        return [Mask(one, quality, presence.item(), token) for one, quality, token in rows]

    def _tensor(self, array: Any) -> torch.Tensor:
        return torch.tensor(array, device=self._device)

    @contextmanager
    def _running(self) -> Iterator[None]:
        reduced = self._dtype != torch.float32
        with torch.inference_mode(), torch.autocast(self._device.type, torch.bfloat16, enabled=reduced):
            yield


def best_format(device: str) -> tuple[str, torch.dtype]:
    """The device that `device` ("auto", "cpu", "cuda", ...) stands for, and its fastest number format.

    bfloat16 is what SAM 2 was trained in, but is far slower than float32 where it has to be emulated.
    """
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    if device == "cpu":
        native = any(map(torch.cpu.get_capabilities().get, ["avx512_bf16", "amx_bf16"]))
    elif torch.get_device_module(device).device_count() > (torch.device(device).index or 0):
        native = device != "mps" and torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        raise InputError(f"plus-sam: torch finds no device {device!r} here; use --set device=auto")
    return device, torch.bfloat16 if native else torch.float32


@contextmanager
def _quiet() -> Iterator[None]:
    """Without transformers' progress bar and its remarks on the published configuration."""
    level, bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bar:
            logging.enable_progress_bar()


def _resized(folder: str, side: int) -> Any:
    """The model's configuration for pictures smaller than the 1024 px that it was trained on."""
    config: Any = Sam2VideoConfig.from_pretrained(folder)
    config.image_size = config.prompt_encoder_config.image_size = side
    config.memory_attention_rope_feat_sizes = [side // 16] * 2
    windows = list(config.vision_config.backbone_config.window_size_per_stage)
    if windows[2] > side // 16:  # a window larger than the picture would be filled with padding
        config.vision_config.backbone_config.window_size_per_stage = [*windows[:2], side // 16, side // 32]
    return config


class _PackedLinear(torch.nn.Module):
    """A linear layer whose weights oneDNN has laid out once, rather than at each call."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self._weight, self._bias = torch.ops.mkldnn._reorder_linear_weight(layer.weight, 128), layer.bias

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(values, self._weight, self._bias, "none", [], "")


def _speed_up_products(model: torch.nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    pack = device.type == "cpu" and dtype == torch.float32 and torch.cpu.get_capabilities().get("avx2")
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, torch.nn.Linear):
                setattr(parent, name, _PackedLinear(layer) if pack else layer.to(dtype))


def _tokens(cells: torch.Tensor) -> torch.Tensor:
    """(1, channels, rows, columns) as (cells, 1, channels)."""
    return cells.flatten(2).permute(2, 0, 1)


def _array(tensor: torch.Tensor) -> Array:
    return tensor.float().cpu().numpy()
