"""Give any detector's boxes outlines and ids: own_detector.py VIDEO. This one looks for red."""

import sys

import cv2

from isoline import Tracker, read


def red_boxes(image):
    redness = cv2.cvtColor(image, cv2.COLOR_BGR2Lab)[..., 1]
    stats = cv2.connectedComponentsWithStats(cv2.inRange(redness, 165, 255))[2]
    return [box for *box, area in stats[1:] if area > 200]


tracker = Tracker(discover=False)
for frame in read(sys.argv[1]):
    boxes = red_boxes(frame.image) if frame.index % 10 == 0 else []  # it need not run on every frame
    for found in tracker.update(frame.image, frame.time, boxes=boxes):
        print(f"frame {frame.index}: object {found.id}, {len(found.contours[0].outer)} points")
