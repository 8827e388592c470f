"""Track in the demo's video as an OpenCV user's script does, in a window: show_tracking.py VIDEO."""

import sys

import cv2

import parttrack_cli

_, truth = parttrack_cli.load_sequence("demo")
video = cv2.VideoCapture(sys.argv[1])
tracker = parttrack_cli.TrackerPlus_create()
tracker.init(video.read()[1], truth[0])
boxes = [truth[0]]
for _ in range(29):
    frame = video.read()[1]
    found, box = tracker.update(frame)
    boxes.append(box)
    cv2.imshow("parttrack", cv2.rectangle(frame, box, (0, 255, 0)))
    cv2.waitKey(1)
assert parttrack_cli.score_boxes(boxes, truth[:30])["overlap"] > 0.7
