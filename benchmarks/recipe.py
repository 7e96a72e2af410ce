"""What people write with OpenCV today: recipe.py VIDEO OUT.jsonl|OUT.mp4. It finds blobs, and tracks nothing."""

import json
import sys
from pathlib import Path

import av
import cv2

SMALLEST_SHARE = 0.0007


def blobs(video):
    capture, subtractor = cv2.VideoCapture(video), cv2.createBackgroundSubtractorMOG2()
    opening, closing = (cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)) for side in (3, 7))
    while True:
        more, image = capture.read()
        if not more:
            return
        mask = cv2.compare(subtractor.apply(image), 255, cv2.CMP_EQ)  # shadows are 127
        mask = cv2.morphologyEx(cv2.morphologyEx(mask, cv2.MORPH_OPEN, opening), cv2.MORPH_CLOSE, closing)
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        yield image, [contour for contour in contours if cv2.contourArea(contour) > SMALLEST_SHARE * mask.size]


def write_video(found, path):
    with av.open(path, "w") as out:
        stream = out.add_stream("libx264", 25, {"preset": "veryfast", "crf": "23"}, thread_type="AUTO")
        for index, (image, contours) in enumerate(found):
            if not index:
                stream.height, stream.width = image.shape[:2]
            out.mux(
                stream.encode(
                    av.VideoFrame.from_ndarray(cv2.drawContours(image, contours, -1, (0, 255, 0), 2), "bgr24")
                )
            )
        out.mux(stream.encode())


if __name__ == "__main__":
    source, target = sys.argv[1:]
    if target.endswith(".mp4"):
        write_video(blobs(source), target)
    else:
        with Path(target).open("w") as log:
            log.writelines(
                json.dumps([c.reshape(-1, 2).tolist() for c in contours]) + "\n" for _, contours in blobs(source)
            )
