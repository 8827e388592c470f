"""The list of our own trackers."""

from typing import NamedTuple


class Entry(NamedTuple):
    """One of our trackers."""

    target: str  # module:Class, below parttrack_cli.trackers; imported when first used
    summary: str
    resizes: bool = False  # whether the box can change size
    loads_model: bool = False  # whether it loads a model, and so is run as a plug-in is
    slices: bool = False  # whether it can take a SlicedFrame for a frame


TRACKERS = {
    "parttrack": Entry("paper.tracker:PartTracker", "the paper's tracker: root, latent parts, two stages"),
    "parttrack-as-paper": Entry("paper.tracker:PartTracker", "the same, with no parts on small targets"),
    "parttrack-noparts": Entry("paper.tracker:PartTracker", "the paper's tracker with the root alone"),
    "parttrack-pegasos": Entry("paper.tracker:PartTracker", "the paper's one-stage latent Pegasos"),
    "plus": Entry(
        "plus.tracker:Plus", "root and parts on gradients and colour, with re-detection", True, slices=True
    ),
    "plus-net": Entry(
        "net.joined:PlusNet",
        "plus, with a small network that measures the box",
        True,
        loads_model=True,
        slices=True,
    ),
    "net": Entry(
        "net.alone:Net",
        "that network alone: NanoTrack, LightFC or TrackerVit",
        True,
        loads_model=True,
        slices=True,
    ),
    "plus-sam": Entry(
        "sam.tracker:PlusSam",
        "plus-net with masks from SAM 2.1 (needs the extra `sam`)",
        True,
        loads_model=True,
        slices=True,
    ),
    "struck": Entry("baselines.struck:Struck", "structured SVM, Gaussian kernel"),
    "struck-linear": Entry("baselines.struck:Struck", "structured SVM, linear kernel"),
    "ct": Entry("baselines.ct:CT", "compressive tracking"),
    "mil": Entry("baselines.boosted:MIL", "online multiple instance boosting"),
    "oab": Entry("baselines.boosted:OAB", "online AdaBoost, r = 1"),
    "frag": Entry("baselines.frag:Frag", "histograms of fragments"),
    "ivt": Entry("baselines.ivt:IVT", "incremental subspace", True),
    "l1": Entry("baselines.l1:L1", "sparse representation (L1APG)", True),
    "vtd": Entry("baselines.vtd:VTD", "visual tracking decomposition (an approximation)", True),
    "bhmc": Entry("baselines.bhmc:BHMC", "basin hopping over patches (an approximation)", True),
    "cv-csrt": Entry("adapters.opencv:CSRT", "OpenCV's CSRT", True),
    "cv-kcf": Entry("adapters.opencv:KCF", "OpenCV's KCF"),
    "cv-mil": Entry("adapters.opencv:MIL", "OpenCV's MIL"),
    "cv-mosse": Entry("adapters.opencv:MOSSE", "OpenCV's MOSSE"),
    "cv-boosting": Entry("adapters.opencv:Boosting", "OpenCV's online boosting"),
}
