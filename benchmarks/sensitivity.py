"""Move each of identity's parameters by 30% each way, and show how mean IDF1 changes: sensitivity.py DATA [SUITE]."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from accuracy import DETECTED_EVERY, score_video

from isoline.stages import Parameters

STEP = 0.3


def idf1(job):
    case, suite, parameters = job
    return score_video(case, suite, parameters=parameters)[0][0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("suite", nargs="?", default="tracks", choices=["tracks", *DETECTED_EVERY])
    args = parser.parse_args()
    cases, usual = sorted((args.data / "tracks").iterdir()), asdict(Parameters())
    moved = [replace(Parameters(), **{name: usual[name] * (1 + way * STEP)}) for name in usual for way in (-1, 1)]
    with ProcessPoolExecutor() as pool:
        scores = pool.map(
            idf1, [(case, args.suite, parameters) for parameters in (Parameters(), *moved) for case in cases]
        )
        base, *others = np.reshape(list(scores), (-1, len(cases))).mean(1)
    changes = np.reshape(others, (-1, 2)) - base
    print(f"{args.suite}: mean IDF1 {base:.3f}")
    for (name, value), (less, more) in zip(usual.items(), changes, strict=True):
        print(f"{name:14} {value:<6g} {less:+.3f} {more:+.3f}")
    print(f"largest change {abs(changes).max():.3f}")


if __name__ == "__main__":
    main()
