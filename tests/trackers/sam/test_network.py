import cv2
import numpy as np
import pytest

from parttrack_cli.trackers.sam.shapes import MEMORIES, SMALL_SIDE, blank_memory


@pytest.fixture(autouse=True)
def one_thread(sam):
    """torch's threads are very slow beside other tests."""
    import torch

    torch.set_num_threads(1)


def disc(x, side):
    """A picture of a disc, and its mask."""
    ground = np.random.default_rng(0).integers(60, 140, (12, 12, 3), np.uint8)
    picture = cv2.circle(
        cv2.resize(ground, (side, side)), (x * side // 96, side // 2), side // 5, (30, 60, 230), -1
    )
    return picture.astype(np.float32), (picture[..., 2] == 230).astype(np.float32)


def followed(segment, memorise, side):
    """What the step `segment` gives after the disc has moved."""
    picture, mask = disc(48, side)
    features = segment(picture, np.vstack([blank_memory(side)] * MEMORIES))[-1]
    return segment(disc(58, side)[0], np.vstack(memorise(features, mask) * MEMORIES))


def test_a_mask_matches_that_of_transformers_own_video_session(sam, monkeypatch):
    import torch
    from transformers import Sam2VideoInferenceSession, Sam2VideoModel

    from parttrack_cli.trackers.sam import modules

    folder = sam()._sam.weights
    config = modules._resized(folder, 96)
    config.vision_config.backbone_feature_sizes = [[24, 24], [12, 12], [6, 6]]
    model = Sam2VideoModel.from_pretrained(folder, config=config)
    monkeypatch.setattr(model, "_get_object_pointers", lambda *_, **__: ([], [], 16))  # we use none
    session = Sam2VideoInferenceSession(video_height=96, video_width=96, dtype=torch.float32)
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, torch.tensor(disc(48, 96)[1])[None, None])
    session.obj_with_new_inputs = [1]
    mean, spread = np.array(modules.COLOURS, np.float32)
    for x in (48, 58):
        theirs = model(
            session, frame=torch.tensor((disc(x, 96)[0][..., ::-1] - mean) / spread).permute(2, 0, 1)
        )

    segment, memorise = (modules.load_step(folder, kind, 96) for kind in ("segment", "memorise"))
    segment.memory_positions = segment.memory_positions[:36].repeat(
        MEMORIES, 1, 1
    )  # the session has the first one alone
    logits, qualities, presence, _ = followed(segment.run, memorise.run, 96)
    # The session rounds its memory to bfloat16.
    np.testing.assert_allclose(logits[qualities.argmax()], theirs.pred_masks[0, 0].numpy(), atol=0.1)
    assert presence[0] == pytest.approx(theirs.object_score_logits.item(), abs=0.05)


def test_the_export_gives_nearly_the_mask_of_the_modules_that_a_gpu_runs(sam):
    network, side = sam()._sam, SMALL_SIDE
    masks = []
    for runner in (network, network._replace(exported=None)):  # The second runs in torch.
        segment, memorise = (
            lambda *inputs, kind=kind, runner=runner: runner.run(kind, side, *inputs)
            for kind in ("segment", "memorise")
        )
        logits, qualities, _, _ = followed(segment, memorise, side)
        masks.append(cv2.resize(logits[qualities.argmax()], (side, side)) > 0)
    for other, least in [(masks[1], 0.97), (disc(58, side)[1] > 0, 0.9)]:
        assert (masks[0] & other).sum() / (masks[0] | other).sum() > least
