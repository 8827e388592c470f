import cv2
import numpy as np
import pytest

from parttrack_cli.geometry import Box
from parttrack_cli.trackers.sam import weights


def disc(x, side=96):
    ground = np.random.default_rng(0).integers(60, 140, (12, 12, 3), np.uint8)
    picture = cv2.circle(cv2.resize(ground, (96, 96)), (x, 48), 20, (30, 60, 230), -1)
    return cv2.resize(picture, (side, side))


def followed(network):
    """The first mask of a disc, and the best one after it has moved."""
    first = network.prompt(disc(48, network.prompt_side), Box(28, 28, 40, 40))[0]
    memory = network.memorise(network.encode(disc(48)), first)
    return first, max(network.find(network.encode(disc(58)), memory, []), key=lambda mask: mask.quality)


def test_a_step_matches_that_of_transformers_own_video_session(sam):
    import torch
    from transformers import Sam2VideoInferenceSession, Sam2VideoModel

    from parttrack_cli.trackers.sam import network

    folder = str(weights._published(sam().settings.weights))
    ours = network.Network(folder, 96, "cpu", torch.float32, None)
    config = network._resized(folder, 96)
    config.vision_config.backbone_feature_sizes = [[24, 24], [12, 12], [6, 6]]
    config.max_object_pointers_in_encoder = 2  # so that the first picture counts as the oldest, as in ours
    model = Sam2VideoModel.from_pretrained(folder, config=config)
    session = Sam2VideoInferenceSession(video_height=96, video_width=96, dtype=torch.float32)
    first = followed(ours)[0]
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, torch.tensor(first.logits > 0)[None, None].float())
    session.obj_with_new_inputs = [1]
    for x in (48, 58):
        pixels = torch.tensor((disc(x)[..., ::-1] - network.MEAN) / network.SPREAD).permute(2, 0, 1)
        theirs = model(session, frame=pixels)

    memory = ours.memorise(ours.encode(disc(48)), first)
    pointer = session.get_output(0, 0, "object_pointer").numpy().reshape(memory.pointer.shape)
    masks = ours.find(ours.encode(disc(58)), memory._replace(pointer=pointer), [])
    best = max(masks, key=lambda mask: mask.quality)
    expected = cv2.resize(theirs.pred_masks[0, 0].numpy(), (96, 96))
    np.testing.assert_allclose(best.logits, expected, atol=0.1)  # the session rounds its memory to bfloat16
    assert best.presence == pytest.approx(theirs.object_score_logits.item(), abs=0.05)


def test_bfloat16_gives_nearly_the_same_mask(sam):
    import torch

    from parttrack_cli.trackers.sam.network import Network

    folder = str(weights._published(sam().settings.weights))
    truth = disc(58)[..., 2] == 230
    mask = followed(Network(folder, 96, "cpu", torch.bfloat16, None))[1].logits > 0
    assert (mask & truth).sum() / (mask | truth).sum() > 0.85


@pytest.mark.parametrize(("flag", "name"), [("avx2", "float32"), ("avx512_bf16", "bfloat16")])
def test_the_number_format_is_one_that_the_cpu_has(sam, monkeypatch, flag, name):
    from parttrack_cli.trackers.sam.network import best_format

    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {flag: True})
    assert str(best_format("cpu")[1]) == f"torch.{name}"
