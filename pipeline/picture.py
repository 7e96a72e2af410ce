"""A frame's pixels: one read-only picture with lazy, cached views."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

# FFmpeg's codes for colour tags.
_RGB, _UNSPECIFIED, _BT601, _FULL_RANGE = 0, 2, 6, 2
_MATRICES = Colorspace.ITU709, Colorspace.FCC, Colorspace.SMPTE240M, Colorspace.BT2020  # the scaler's codes agree

DEEP = "yuv420p10le"

_converters = threading.local()


class Colour(NamedTuple):
    """How YUV values become light, in FFmpeg's codes. Values always have limited range."""

    matrix: int = _BT601
    primaries: int = _UNSPECIFIED
    transfer: int = _UNSPECIFIED

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Colour":
        has_no_matrix = frame.format.is_rgb or frame.format.has_palette or frame.colorspace == _RGB
        return cls(_BT601 if has_no_matrix else frame.colorspace, frame.color_primaries, frame.color_trc)

    def tag(self, target: av.VideoFrame | av.VideoCodecContext) -> None:
        target.colorspace, target.color_primaries, target.color_trc = self


def planes_of(frame: av.VideoFrame, kind: type = np.uint8) -> list[NDArray[Any]]:
    """Views of a planar frame's memory."""
    return [
        np.frombuffer(cast(bytes, p), np.uint8, p.height * p.line_size).view(kind).reshape(p.height, -1)[:, : p.width]
        for p in frame.planes
    ]


def yuv_frame(planes: Sequence[Pixels], colour: Colour) -> av.VideoFrame:
    """A new 4:2:0 frame holding a copy of the planes."""
    frame = av.VideoFrame(planes[0].shape[1], planes[0].shape[0], "yuv420p")
    colour.tag(frame)
    for target, plane in zip(planes_of(frame), planes, strict=True):
        target[:] = plane
    return frame


def _convert(frame: av.VideoFrame, layout: str, matrix: int = _UNSPECIFIED) -> av.VideoFrame:
    # Setting a converter up costs more than running it, so each thread keeps one for each layout.
    converter: VideoReformatter = vars(_converters).setdefault(layout, VideoReformatter())
    if layout == "bgr24":
        return converter.reformat(frame, format=layout, threads=1)
    to = matrix if matrix in _MATRICES else Colorspace.ITU601
    # Without exact rounding every level comes out a little darker.
    exact = Interpolation.BILINEAR | Interpolation.ACCURATE_RND
    return converter.reformat(
        frame, format=layout, dst_colorspace=to, dst_color_range="MPEG", interpolation=exact, threads=1
    )


def _read_only(array: Pixels) -> Pixels:
    array.flags.writeable = False
    return array


def shrink(plane: Pixels, size: tuple[int, int], out: Pixels | None = None) -> Pixels:
    """Resize without aliasing. Halving is OpenCV's only fast area filter, so it does most of the way."""
    while plane.shape[1] > 2 * size[0] and plane.shape[0] > 2 * size[1]:
        half = (plane.shape[1] + 1) // 2, (plane.shape[0] + 1) // 2
        plane = np.asarray(cv2.resize(plane, half))
    across, down = plane.shape[1] / size[0], plane.shape[0] / size[1]
    if across == down in (0.5, 1, 2):
        return np.asarray(cv2.resize(plane, size, dst=out))
    # The same bilinear result in half the time.
    matrix, flags = (
        np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]]),
        cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
    )
    return np.asarray(cv2.warpAffine(plane, matrix, size, out, flags, cv2.BORDER_REPLICATE))


class Picture:
    """Pixels that never change. To edit them, copy `bgr` and make a new picture."""

    __slots__ = (
        "__weakref__", "_bgr", "_frame", "_half", "_lock", "_planes", "_promise",
        "alpha", "colour", "lighten", "size", "tapped",
    )  # fmt: skip

    def __init__(self, pixels: av.VideoFrame | Pixels, colour: Colour | None = None, *, tapped: bool = False) -> None:
        """Take a decoded frame, or copy a BGR or grey uint8 array.

        `tapped` is for sources: it says that the packets in `Stream.taps` show just this picture.
        """
        self.tapped = tapped
        self.alpha: Pixels | None = None  # each pixel's opacity, if it is a cut-out
        self._frame: av.VideoFrame | None = None
        self._bgr: Pixels | None = None
        self._half: Pixels | None = None
        self._planes: list[Pixels] | None = None
        self._promise: Callable[[], None] | None = None
        self.lighten: Callable[[Picture], Picture] | None = None  # set by a source that can give these pixels again
        self._lock = threading.Lock()  # PyAV edits a frame's tags while it converts it
        if isinstance(pixels, av.VideoFrame):
            self._frame = pixels
            self.size: tuple[int, int] = pixels.width, pixels.height
            self.colour: Colour = Colour.of(pixels)
            return
        if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or not pixels.size:
            raise ValueError(f"a picture is a BGR or grey uint8 array, not {pixels.dtype} {pixels.shape}")
        self._bgr = _read_only(np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels.copy())
        self.size = pixels.shape[1], pixels.shape[0]
        self.colour = colour or Colour()

    @classmethod
    def promised(cls, like: "Picture", fetch: Callable[[], None]) -> "Picture":
        """A picture without its pixels. `fetch` is called when they are first used, and calls `keep_promise`."""
        picture = cls(np.zeros((1, 1), np.uint8), like.colour, tapped=like.tapped)
        picture.size, picture._bgr, picture._promise = like.size, None, fetch
        return picture

    def with_alpha(self, alpha: Pixels | None) -> "Picture":
        """Give a picture that was just made its opacity."""
        self.alpha = None if alpha is None else _read_only(alpha)
        return self

    @property
    def in_memory(self) -> bool:
        """False while it is only promised."""
        return self._frame is not None or self._promise is None

    def keep_promise(self, again: "Picture") -> None:
        self._frame = again._as_frame()

    def _as_frame(self) -> av.VideoFrame:
        if self._frame is None and self._promise:
            self._promise()
        if self._frame is not None:
            return self._frame
        assert self._bgr is not None
        return av.VideoFrame.from_ndarray(self._bgr, "bgr24")

    @property
    def bgr(self) -> Pixels:
        """Height x width x 3."""
        with self._lock:
            if self._bgr is None:
                converted = _convert(self._as_frame(), "bgr24").to_ndarray()
                self._bgr = _read_only(np.ascontiguousarray(converted, np.uint8))
            return self._bgr

    @property
    def planes(self) -> list[Pixels]:
        """Y, U and V in limited range, the last two at half size. Usually the decoder's own memory."""
        with self._lock:
            if self._planes is None:
                frame = self._as_frame()
                if frame.format.name != "yuv420p" or frame.color_range == _FULL_RANGE:
                    frame = _convert(frame, "yuv420p", self.colour.matrix)
                self._planes = [_read_only(plane) for plane in planes_of(frame)]
            return self._planes

    def deepened(self, edited: av.VideoFrame) -> av.VideoFrame:
        """An edited copy of `planes` in 10 bits, with the source's own low bits wherever it was left alone."""
        with self._lock:
            frame = self._as_frame()
            deep = planes_of(_convert(frame, DEEP, self.colour.matrix), np.uint16)
        result = av.VideoFrame(edited.width, edited.height, DEEP)
        self.colour.tag(result)
        for out, now, was, exact in zip(
            planes_of(result, np.uint16), planes_of(edited), self.planes, deep, strict=True
        ):
            np.left_shift(now, 2, out, dtype=np.uint16)
            inside = np.s_[: was.shape[0], : was.shape[1]]
            np.copyto(out[inside], exact, where=now[inside] == was)
        return result

    def translucent(self, edited: av.VideoFrame) -> av.VideoFrame:
        """An edited copy of `planes`, with this picture's opacity."""
        result = av.VideoFrame(edited.width, edited.height, "yuva420p")
        self.colour.tag(result)
        *colours, opacity = planes_of(result)
        for out, plane in zip(colours, planes_of(edited), strict=True):
            out[:] = plane
        opacity[:] = 0
        opacity[: self.size[1], : self.size[0]] = 255 if self.alpha is None else self.alpha
        return result

    def scaled(self, size: tuple[int, int]) -> Pixels:
        """A new 3 x height x width array of Y, U and V."""
        out = np.empty((3, size[1], size[0]), np.uint8)
        luma, u, v = self.planes
        if u.shape[1] >= size[0] and u.shape[0] >= size[1]:  # the costliest step, and the same for every such size
            luma = self._half = shrink(luma, u.shape[::-1]) if self._half is None else self._half
        for plane, target in zip((luma, u, v), out, strict=True):
            shrink(plane, size, target)
        return out
