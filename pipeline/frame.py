"""The record that flows from stage to stage."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from isoline.pipeline.errors import ChainError
from isoline.pipeline.objects import Points, TrackedObject
from isoline.pipeline.picture import Picture, Pixels
from isoline.pipeline.showing import notebook
from isoline.pipeline.stream import Stream

T = TypeVar("T")

# The first stage declared to provide each kind of data, so that errors can name it.
PROVIDERS: dict[type, str] = {TrackedObject: "track_objects"}

_NOTHING: Mapping[type, Any] = MappingProxyType({})


def missing(kind: type) -> str:
    """Say how to get a kind of data onto the frame."""
    return f"{kind.__name__}: put {PROVIDERS.get(kind, 'a stage that provides it')} earlier in the chain"


class _Remakes(list[tuple[Any, Callable[[], Any]]]):
    pass


class _Later(NamedTuple):
    make: Callable[[], Any]


class View(NamedTuple):
    """The part of the source that a picture shows, measured from the source's top-left corner."""

    left: float
    top: float
    width: float
    height: float


class Frame:
    """One picture and what is known about it. Frames never change: `replace` and `add` return copies.

    `index` is its number in the source, from 0, and `time` is in seconds after the first frame. `objects` is a tuple
    of `TrackedObject`, and `stream` is the run.
    """

    __slots__ = ("data", "index", "objects", "picture", "stream", "time", "view")

    def __init__(
        self,
        index: int,
        time: float,
        picture: Picture,
        stream: Stream,
        objects: tuple[TrackedObject, ...] = (),
        data: Mapping[type, Any] = _NOTHING,
        view: View | None = None,
    ) -> None:
        self.index = index  # in the source, from 0, so it skips where frames were dropped
        self.time = time  # seconds after the first frame
        self.picture = picture
        self.stream = stream
        self.objects = objects
        self.data = data
        self.view = view or View(0, 0, *stream.size)

    def __repr__(self) -> str:
        return f"Frame(index={self.index}, time={self.time:.3f}, objects={len(self.objects)})"

    def _repr_jpeg_(self) -> bytes:
        return cast(bytes, notebook().picture(self))

    @property
    def image(self) -> Pixels:
        """The picture as a read-only BGR array."""
        return self.picture.bgr

    def replace(
        self,
        *,
        image: Pixels | Picture | None = None,
        objects: Iterable[TrackedObject] | None = None,
        view: View | None = None,
    ) -> "Frame":
        """A copy with changes. A new image of any size shows the same part of the source unless `view` is given."""
        if image is None:
            image = self.picture
        elif not isinstance(image, Picture):
            image = Picture(image, self.picture.colour)
        kept = self.objects if objects is None else tuple(objects)
        return Frame(self.index, self.time, image, self.stream, kept, self.data, view or self.view)

    def lightened(self) -> "Frame":
        """A copy that is cheap to hold for long. What can be made again is let go, and is remade if it is used."""
        data = dict(self.data)
        for value, remake in data.pop(_Remakes, ()):
            if data.get(type(value)) is value:
                data[type(value)] = _Later(cache(remake))
        picture = self.picture.lighten(self.picture) if self.picture.lighten else self.picture
        return Frame(self.index, self.time, picture, self.stream, self.objects, data, self.view)

    def add_remakeable(self, value: T, remake: Callable[[], T]) -> "Frame":
        """Like `add`, for large data that a function can make again from less."""
        return self.add(value, _Remakes([*self.data.get(_Remakes, ()), (value, remake)]))

    def add(self, *values: object) -> "Frame":
        """A copy that carries each value under its type."""
        data = {**self.data, **{type(value): value for value in values}}
        return Frame(self.index, self.time, self.picture, self.stream, self.objects, data, self.view)

    def get(self, kind: type[T]) -> T | None:
        """The data of that type, or None. `frame[kind]` raises instead, and names the stage that provides it."""
        value: Any = self.data.get(kind)
        return cast("T | None", value.make() if type(value) is _Later else value)

    def __contains__(self, kind: type) -> bool:
        return kind in self.data

    def __getitem__(self, kind: type[T]) -> T:
        value = self.get(kind)
        if value is None:
            raise ChainError(f"frame {self.index} has no {missing(kind)}")
        return value

    @property
    def pixel_size(self) -> tuple[float, float]:
        """The width and height of one of the picture's pixels, in source pixels."""
        return self.view.width / self.picture.size[0], self.view.height / self.picture.size[1]

    def to_source(self, points: Any) -> Points:
        """Convert (x, y) on this frame's picture to source pixels."""
        return np.asarray((np.asarray(points) + 0.5) * self.pixel_size + self.view[:2] - 0.5, np.float32)

    def to_picture(self, points: Any) -> Points:
        """Convert (x, y) in source pixels to this frame's picture."""
        if self.view == (0, 0, *self.picture.size):
            return np.array(points, np.float32)
        return np.asarray((np.asarray(points) + 0.5 - self.view[:2]) / self.pixel_size - 0.5, np.float32)
