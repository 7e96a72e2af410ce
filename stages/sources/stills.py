"""Image files: one as an array, or a folder or glob of them as a video."""

import glob
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from isoline.pipeline import Frame, InputError, Picture, Source, Stream
from isoline.pipeline.picture import Pixels, shrink
from isoline.stages.sources.decoding import Decoder, open_container
from isoline.stages.sources.depth import bits_used
from isoline.stages.sources.recorded import Span, numbered
from isoline.stages.sources.sampling import OPENING_SAMPLES, sampled
from isoline.stages.sources.upright import UNDECODABLE, Upright

SUFFIXES = {".bmp", ".jp2", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
TIFFS = ".tif", ".tiff"


def natural_order(path: Path) -> tuple[list[int | str], str]:
    """A sort key that puts 2.png before 10.png."""
    parts = re.split(r"([0-9]+)", str(path).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], str(path)


def _load(path: Path, backdrop: float = 1) -> NDArray[Any]:
    """BGR as uint8 or uint16, upright, with anything transparent over a backdrop from 0 (black) to 1."""
    try:
        with path.open("rb") as file, open_container(file) as container:
            decoder = Decoder(container, Stream(str(path)))
            frames = decoder.frames(decoder.packets())
            frame = next(Upright(str(path))(frames, Fraction(1)))[1]
            if decoder.damaged:
                raise InputError(f"{path}: the image is damaged")
    except (av.FFmpegError, StopIteration):
        raise InputError(f"{path}: not an image, or {UNDECODABLE}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    deep = frame.format.components[0].bits > 8
    return as_bgr(
        np.asarray(cv2.cvtColor(frame.to_ndarray(format="rgba64le" if deep else "rgba"), cv2.COLOR_RGBA2BGRA)), backdrop
    )


def as_bgr(image: NDArray[Any], backdrop: float = 1) -> NDArray[Any]:
    """From grey or BGR, with or without alpha, keeping its type."""
    image = np.atleast_3d(image)
    if image.shape[2] in (2, 4):
        image, alpha, full = image[..., :-1], image[..., -1:], np.iinfo(image.dtype).max
        if alpha.min() < full:
            opacity = alpha / np.float32(full)
            image = (image * opacity + backdrop * full * (1 - opacity)).round().astype(image.dtype)
    return np.ascontiguousarray(np.broadcast_to(image, (*image.shape[:2], 3)))


def spare_bits(images: Iterable[NDArray[Any]]) -> int:
    """The shift that takes 16-bit files to 8 bits. Cameras keep 10, 12 or 14 bits in them, unscaled."""
    return bits_used(max(int(image.max()) for image in images)) - 8


def to_bytes(image: NDArray[Any], shift: int) -> Pixels:
    return image if image.dtype == np.uint8 else np.minimum(image >> shift, 255).astype(np.uint8)


def read_images(*paths: str | PathLike[str], backdrop: float = 1) -> list[Pixels]:
    """Image files as upright BGR uint8 arrays. 16-bit ones are all scaled alike."""
    images = [_load(Path(path), backdrop) for path in paths]
    shift = spare_bits(images)
    return [to_bytes(image, shift) for image in images]


class _Still(NamedTuple):
    path: Path
    page: int | None = None  # in a stack


def _stills(paths: list[Path]) -> Iterator[_Still]:
    for path in paths:
        if path.suffix.lower() in TIFFS:
            from isoline.stages.sources.stacks import pages  # only TIFF needs Pillow loaded

            if len(numbers := pages(path)) > 1:
                yield from (_Still(path, number) for number in numbers)
                continue
        yield _Still(path)


@dataclass(frozen=True)
class Stills(Source):
    """The images in a folder, those that match a glob, or the pages of a TIFF."""

    where: Path
    rate: Fraction
    span: Span

    def describe(self, stream: Stream) -> None:
        stream.source = str(self.where)
        pattern = str(Path(glob.escape(str(self.where)), "*")) if self.where.is_dir() else str(self.where)
        pattern = glob.escape(pattern) if self.where.is_file() else pattern
        found = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207 - pathlib takes no absolute glob
        stream.inputs = sorted((path for path in found if path.suffix.lower() in SUFFIXES), key=natural_order)

    def frames(self, stream: Stream) -> Iterator[Frame]:
        if not stream.inputs:
            raise InputError(f"{self.where}: no images found there")
        stream.rate = self.rate
        stills = list(_stills([path for path in stream.inputs if path.suffix.lower() in SUFFIXES]))
        timed = ((float(index / self.rate), still) for index, still in enumerate(stills))
        chosen = list(self.span.cut(stream.source, timed))
        stream.duration = float(len(chosen) / self.rate)
        if stream.sampling:
            chosen = [chosen[index] for index in sampled(len(chosen))]
        yield from numbered(_pictures(chosen, stills, stream), stream)

    def samples(self, stream: Stream) -> Iterator[Frame]:
        return self.frames(stream)


def _pictures(
    chosen: list[tuple[float, _Still]], stills: list[_Still], stream: Stream
) -> Iterator[tuple[float, Picture]]:
    shift, size = None, None
    for time, image in _readable(chosen, stream):
        if shift is None and image.dtype != np.uint8:
            spread = [(0.0, still) for still in stills[:: max(1, len(stills) // OPENING_SAMPLES)]]
            shift = max(spare_bits([image]), *(spare_bits([other]) for _, other in _readable(spread, Stream())), 0)
        size = size or image.shape[1::-1]
        pixels = to_bytes(image, shift or 0)
        yield time, Picture(pixels if pixels.shape[1::-1] == size else shrink(pixels, size))


def _readable(stills: list[tuple[float, _Still]], stream: Stream) -> Iterator[tuple[float, NDArray[Any]]]:
    with ExitStack() as opened:
        stack = None
        for time, (path, page) in stills:
            try:
                if page is None:
                    yield time, _load(path)
                    continue
                from isoline.stages.sources.stacks import Stack

                stack = stack or opened.enter_context(closing(Stack()))
                yield time, as_bgr(stack.page(path, page))
            except InputError:
                stream.damaged += 1
                if stream.source and stream.damaged == len(stills):
                    raise
