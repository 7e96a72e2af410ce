"""Score isoline on a folder of SUITE/CASE/, with the time of each stage. docs/benchmarks.md has the layout."""

import argparse
import json
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import scores

import isoline
from isoline.numerics.features import quantise
from isoline.pipeline import Chain
from isoline.sinks import VideoWriter
from isoline.stages import Evidence, Features, Grid, identify, read_detections, read_images, track_objects
from isoline.stages.evidence.flow import flow_or_rest

DETECTED_EVERY = {"guided": 1, "guided5": 5}  # the cases of tracks, given their det.txt for one frame in so many
VIDEO_SUITES = "fixed", "tracks", *DETECTED_EVERY, "handheld", "moving"
SCALE = 0.8
COPIES = {
    "mirrored": (isoline.per_frame(lambda frame: frame.replace(image=frame.image[:, ::-1])), 12),
    "rescaled": (
        isoline.per_frame(lambda f: f.replace(image=cv2.resize(f.image, None, None, SCALE, SCALE, cv2.INTER_AREA))),
        12,
    ),
    "compressed": (Chain(), 28),
}


def unsmoothed(frames):
    return (frame.add(Features(quantise(frame[Grid].planes, flow_or_rest(frame)))) for frame in frames)


def pipeline_without(stage, options, parameters):
    """The default chain with a link left out, or with the least that can stand in for it."""
    links = []
    for link in track_objects(**options).links:
        if link.name == "identify" and parameters:
            links += identify(parameters=parameters).links
        elif link.name != stage:
            links.append(replace(link, needs=()))
        elif stage == "smooth_features":
            links.append(replace(link, run=unsmoothed))
    return Chain(tuple(link for link in links if link.role != "thread"))


def detections(case, every, folder):
    rows = [row for row in (case / "det.txt").read_text().split() if (int(row.split(",")[0]) - 1) % every == 0]
    (path := Path(folder, "det.txt")).write_text("\n".join(rows))
    return read_detections(path)


def score_video(case, suite, copy=None, without=None, options=(), parameters=None):
    truth = (
        dict(zip(*map(np.load(case / "truth.npz").get, ("frames", "labels")), strict=True))
        if case.parent.name != "tracks"
        else {}
    )
    counts, rows, size = [], [], next(iter(isoline.read(case / "video.mp4"))).stream.size

    def look(frame):
        scale, mirrored = np.divide(size, frame.stream.size), copy == "mirrored"
        for found in (*frame.objects, *(frame.get(isoline.Hidden) or isoline.Hidden()).objects):
            x, y, width, height = np.add(found.extent, (0.5, 0.5, 0, 0)) * np.tile(scale, 2)
            rows.append((frame.index + 1, found.id, (size[0] - x - width if mirrored else x) + 1, y + 1, width, height))
        if frame.index in truth:
            mask = sum(
                (found.mask(frame.stream.size) for found in frame.objects),
                np.zeros(frame.stream.size[::-1], np.float32),
            )
            if without == "identify":
                grid = frame[Grid]
                mask = (
                    cv2.warpAffine(
                        frame[Evidence].log_odds, grid.to_source, frame.stream.size, borderMode=cv2.BORDER_REPLICATE
                    )
                    > 0
                )
            mask = cv2.resize(mask.astype(np.float32), size) >= 0.5
            counts.append(scores.mask_counts(mask[:, ::-1] if mirrored else mask, truth[frame.index]))
        look.frames = frame.index + 1

    with tempfile.TemporaryDirectory() as folder:
        video = case / "video.mp4"
        if copy:
            (isoline.read(video) | COPIES[copy][0]).run(
                VideoWriter(video := Path(folder, "copy.mp4"), quality=COPIES[copy][1])
            )
        boxes = detections(case, DETECTED_EVERY[suite], folder) if suite in DETECTED_EVERY else Chain()
        stream = (isoline.read(video) | boxes | pipeline_without(without, dict(options), parameters)).run(look)
    if case.parent.name == "tracks":
        result = scores.idf1_and_mota(np.loadtxt(case / "gt.txt", delimiter=","), np.reshape(rows, (-1, 6)))
    else:
        result = [(scores.mean_iou if case.parent.name == "moving" else scores.f_measure)(counts)]
    return result, Counter(
        {name: 1000 * seconds / look.frames for name, seconds in stream.seconds.items() if name != "look"}
    )


def score_still(case):
    if case.parent.name == "flow":
        truth = cv2.readOpticalFlow(str(case / "flow10.flo"))
        errors = isoline.flow(*read_images(case / "frame10.png", case / "frame11.png")) - truth
        return [np.hypot(*errors[(abs(truth) < 1e9).all(2)].T).mean()], Counter()
    labels = isoline.segment(read_images(case / "image.png")[0], 4 if case.parent.name == "mosaics4" else 2)
    measure = scores.best_iou if case.parent.name == "photos" else scores.accuracy
    return [measure(labels, cv2.imread(case / "truth.png", cv2.IMREAD_GRAYSCALE))], Counter()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("suites", nargs="*", default=[*VIDEO_SUITES, "flow", "mosaics2", "mosaics4", "photos"])
    parser.add_argument("--copy", choices=COPIES, help="score an altered copy of each video")
    parser.add_argument("--without", metavar="STAGE", help="leave a stage out of the default method")
    parser.add_argument("--options", type=json.loads, default={}, help='of track_objects, such as {"causal": true}')
    parser.add_argument("--jobs", type=int, default=1, help="more than 1 inflates the times")
    args = parser.parse_args()
    with ProcessPoolExecutor(args.jobs) as pool:
        for suite in (suite for suite in args.suites if not (args.copy and suite in DETECTED_EVERY)):
            cases = sorted((args.data / ("tracks" if suite in DETECTED_EVERY else suite)).iterdir())
            of_video = partial(score_video, suite=suite, copy=args.copy, without=args.without, options=args.options)
            results, times = zip(*pool.map(of_video if suite in VIDEO_SUITES else score_still, cases), strict=True)
            each = (
                f"{case.name} {'/'.join(f'{x:.3f}' for x in result)}"
                for case, result in zip(cases, results, strict=True)
            )
            print(f"{suite}: mean {np.mean([result[0] for result in results]):.3f}\n  {', '.join(each)}")
            if total := sum(times, Counter()):
                print(
                    "  ms a frame:",
                    ", ".join(f"{name} {ms / len(cases):.2f}" for name, ms in total.items()),
                    flush=True,
                )


if __name__ == "__main__":
    main()
