"""Box files that lie apart from their frames: anno/NAME.txt with sequences/NAME/, or NAME.txt with NAME/."""

from dataclasses import replace

from parttrack_cli.datasets.layouts.contents import Contents, has_frames
from parttrack_cli.datasets.layouts.flat import targets_of
from parttrack_cli.datasets.layouts.plain import box_files
from parttrack_cli.datasets.layouts.target import Target

BOX_FOLDERS = ("anno", "annos", "annotations", "gt", "groundtruth")
CLIP_FOLDERS = ("sequences", "frames", "images", "videos")


def find_paired(contents: Contents) -> list[Target]:
    """The files are recognised as in a flat folder, so pytracking's copy of NfS is NfS."""
    folder, inner = contents.path, {name.lower(): contents.path / name for name in contents.folders}
    boxes, clips = (
        next((Contents(inner[name]) for name in names if name in inner), None)
        for names in (BOX_FOLDERS, CLIP_FOLDERS)
    )
    if not (boxes and clips):
        boxes = clips = contents
    places = {video.stem: video for video in clips.videos()} if boxes is not clips else {}
    places |= {name: clips.path / name for name in clips.folders}
    files = [file for file in box_files(boxes) if boxes is not clips or file.stem in places] if places else []
    if len(files) < (2 if boxes is clips else 1):
        return []
    targets = []
    for target in targets_of(files):
        media = places.get(target.boxes.stem) or places.get(target.name, clips.path / target.name)
        if media.is_dir():
            if box_files(own := Contents(media)):
                return []  # the sequences have box files of their own, which come first
            media = own.media()
        targets.append(replace(target, media=media, home=folder))
    return targets if any(has_frames(target.media) for target in targets) else []
