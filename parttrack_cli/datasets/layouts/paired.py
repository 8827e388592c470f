"""Box files that lie apart from their frames: anno/NAME.txt with sequences/NAME/, or NAME.txt with NAME/."""

from dataclasses import replace
from pathlib import Path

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
    if boxes and clips:
        files = box_files(boxes)
    else:
        clips, files = contents, [file for file in box_files(contents) if file.stem in contents.folders]
        if len(files) < 2 or any(box_files(Contents(folder / file.stem)) for file in files):
            return []  # one sequence, or sequences that have their own box files
    places = {video.stem: video for video in clips.videos()} | {
        one: clips.path / one for one in clips.folders
    }

    def media(target: Target) -> Path:
        place = places.get(target.boxes.stem) or places.get(target.name, clips.path / target.name)
        return Contents(place).media() if place.is_dir() else place

    targets = [replace(one, media=media(one), home=folder) for one in (targets_of(files) if files else [])]
    return targets if any(has_frames(target.media) for target in targets) else []
