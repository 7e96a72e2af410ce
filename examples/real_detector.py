"""Outlines and ids for what a neural detector finds, running it on one frame in ten: real_detector.py VIDEO.

It needs `pip install transformers timm torch`, and downloads facebook/detr-resnet-50 on first use.
"""

import sys
from collections import Counter

from PIL import Image
from transformers import pipeline

from isoline import read
from isoline.sinks import VideoWriter
from isoline.stages import Hints, run_detector, track_objects

model = pipeline("object-detection", model="facebook/detr-resnet-50")


def detr(image):
    found = model(Image.fromarray(image[..., ::-1]), threshold=0.7)
    corners = [[one["box"][side] for side in ("xmin", "ymin", "xmax", "ymax")] for one in found]
    return Hints(
        boxes=[(left, top, right - left, bottom - top) for left, top, right, bottom in corners],
        scores=[one["score"] for one in found],
        labels=[one["label"] for one in found],
    )


labels = {}
for frame in read(sys.argv[1]) | run_detector(detr, every=10) | track_objects() | VideoWriter("detected.mp4"):
    labels |= {found.id: found.label for found in frame.objects}
print(dict(Counter(labels.values())))
