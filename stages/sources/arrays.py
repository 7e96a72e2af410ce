"""Frames from the user's own arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from isoline.pipeline import Frame, InputError, Picture, Source, Stream
from isoline.pipeline.picture import shrink
from isoline.stages.sources.recorded import Span, numbered
from isoline.stages.sources.sampling import sampled
from isoline.stages.sources.upright import check_size


def as_picture(image: Any, name: str, size: tuple[int, int] | None = None) -> Picture:
    """A user's array as a picture of the given size."""
    try:
        picture = Picture(np.asarray(image))
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    check_size(name, *picture.size)
    return picture if size in (None, picture.size) else Picture(shrink(picture.bgr, size or picture.size))


@dataclass(frozen=True, eq=False)
class Arrays(Source):
    """Any iterable of BGR or grey uint8 arrays."""

    images: Iterable[Any]
    rate: Fraction
    span: Span

    def describe(self, stream: Stream) -> None:
        stream.source = "arrays"

    def frames(self, stream: Stream) -> Iterator[Frame]:
        return self._frames(enumerate(self.images), stream)

    def samples(self, stream: Stream) -> Iterator[Frame] | None:
        if not isinstance(self.images, Sequence | np.ndarray):
            return None
        first = int(np.ceil(self.span.start * self.rate))
        last = int(min(len(self.images), np.ceil(self.span.end * self.rate)))
        chosen = [first + index for index in sampled(last - first)]
        return self._frames([(index, self.images[index]) for index in chosen], stream)

    def _frames(self, images: Iterable[tuple[int, Any]], stream: Stream) -> Iterator[Frame]:
        def pictures() -> Iterator[tuple[float, Picture]]:
            size = None
            for time, image in self.span.cut("arrays", ((float(i / self.rate), image) for i, image in images)):
                picture = as_picture(image, f"the array at {time:.2f} s", size)
                size = picture.size
                yield time, picture

        stream.rate = self.rate
        return numbered(pictures(), stream)
