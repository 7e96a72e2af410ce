"""Capture devices: V4L2 on Linux, AVFoundation on macOS and DirectShow on Windows."""

import re
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic, sleep
from typing import Any, NamedTuple

import av
import av.logging
from av.container import InputContainer

from isoline.pipeline import InputError
from isoline.stages.sources.decoding import Decoder, open_container
from isoline.stages.sources.endpoints import Endpoint

NO_SUCH_CAMERA = "there is no such camera (`isoline cameras` lists them)"
USUAL_RATE = 30.0
NEAR_RATE = 0.8  # of the rate asked for, which is close enough not to pay for decoding MJPEG
NOT_READY_PAUSE = 0.003  # seconds
# 4 is AVFMT_FLAG_NONBLOCK, which has no name here; a blocking read would ignore the time-out. Packets kept from
# probing would point into the driver's buffers after it has closed.
FLAGS = "+4+nobuffer"
# AVFoundation takes only a size and a top rate that the camera lists together, and has no default that works.
MAC_SIZES, MAC_RATES = ((1280, 720), (640, 480), (1920, 1080), (3840, 2160)), (30, 29.97, 25, 60, 59.94, 50, 24, 15)
# From linux/videodev2.h: the request, the capabilities of the one node within its answer, and two of those.
VIDIOC_QUERYCAP, NODE_CAPABILITIES, VIDEO_CAPTURE = 0x80685600, struct.Struct("88xI12x"), 0x1 | 0x1000


class CameraInfo(NamedTuple):
    name: str  # what to pass to `read`
    description: str


def capture_format() -> str:
    return {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")


def _gives_pictures(node: str) -> bool:
    """FFmpeg goes by the capabilities of the whole camera, and so lists the metadata node beside each."""
    import fcntl

    try:
        with Path(node).open("rb", buffering=0) as file:
            answer = fcntl.ioctl(file, VIDIOC_QUERYCAP, bytes(NODE_CAPABILITIES.size))
    except OSError:
        return False
    return bool(NODE_CAPABILITIES.unpack(answer)[0] & VIDEO_CAPTURE)


def _logged_by_dshow() -> list[CameraInfo]:
    """DirectShow's list fails as a whole on a computer without a microphone, but its log still names the cameras."""
    level = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    try:
        with av.logging.Capture() as logs, suppress(av.FFmpegError):
            open_container("dummy", {"list_devices": "1"}, format="dshow")
    finally:
        av.logging.set_level(level)
    found = re.findall(r'"(.+)" \(.*video.*\)\s+Alternative name "(.+)"', "".join(text for *_, text in logs))
    return [CameraInfo(name, description) for description, name in found]


def cameras() -> list[CameraInfo]:
    """The capture devices of this computer."""
    kind = capture_format()
    try:
        listed = av.enumerate_input_devices(kind)
    except (av.FFmpegError, OSError):  # V4L2 reports a machine without any as an error
        return _logged_by_dshow() if kind == "dshow" else []
    found = [CameraInfo(d.name, d.description) for d in listed if "video" in d.media_types or not d.media_types]
    if kind == "v4l2":
        return sorted(camera for camera in found if _gives_pictures(camera.name))
    return [camera for camera in found if not camera.description.startswith("Capture screen ")]


def looks_like_device(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,3}|/dev/(video[0-9]+|v4l/.+)|(camera|lavfi):.+", text))


def _mode(size: tuple[int, int] | None, rate: float | None) -> dict[str, str]:
    return ({"video_size": f"{size[0]}x{size[1]}"} if size else {}) | ({"framerate": f"{rate:g}"} if rate else {})


def _own_copy(packet: "av.Packet[Any]") -> "av.Packet[Any]":
    """A device's packet, and a raw frame made from it, point into buffers that go when the device does."""
    copy: av.Packet[Any] = av.Packet(packet.size)
    copy.update(packet)
    copy.stream, copy.time_base, copy.is_keyframe = packet.stream, packet.time_base, packet.is_keyframe
    copy.pts, copy.dts, copy.duration = packet.pts, packet.dts, packet.duration
    return copy


@dataclass
class Generated(Endpoint):
    """lavfi:GRAPH, FFmpeg's generator of test pictures."""

    graph: str

    def __post_init__(self) -> None:
        self.name, self.live, self.reopens = f"camera lavfi:{self.graph}", True, False

    def open(self, timeout: float) -> InputContainer:
        return open_container(self.graph, format="lavfi", timeout=(timeout, timeout))


@dataclass
class Device(Endpoint):
    """A camera by number, by path or as camera:NAME."""

    which: str
    size: tuple[int, int] | None = None
    rate: float | None = None

    def __post_init__(self) -> None:
        self.which = self.which.removeprefix("camera:")
        self.name, self.live = f"camera {self.which}", True

    def address(self) -> str:
        """FFmpeg's name for it on this system."""
        which, kind = self.which, capture_format()
        if kind == "v4l2" and (which.isdecimal() or which.startswith("/")):
            return f"/dev/video{int(which)}" if which.isdecimal() else which
        # Always through the list: AVFoundation numbers the screens after the cameras, and would record one.
        names = [c.name for n, c in enumerate(cameras()) if which.casefold() in (str(n), *map(str.casefold, c))]
        if not names:
            raise InputError(f"{self.name}: {NO_SUCH_CAMERA}")
        return {"avfoundation": "{}:none", "dshow": "video={}"}.get(kind, "{}").format(names[0])

    def modes(self) -> list[dict[str, str]]:
        """FFmpeg's options for each mode to try, best first."""
        kind, rate = capture_format(), self.rate or USUAL_RATE
        if kind == "avfoundation":
            sizes, rates = [self.size] if self.size else MAC_SIZES, [self.rate] if self.rate else MAC_RATES
            return [_mode(size, rate) for rate in rates for size in sizes]
        if kind == "dshow":  # given a rate, it picks a format that has it. Its own buffer holds one 1080p picture
            return [_mode(self.size, rate) | {"rtbufsize": "64M"} for rate in dict.fromkeys([rate, self.rate])]
        # V4L2 grants the nearest mode, and prefers raw pictures, which USB is often too slow for.
        return [_mode(self.size, rate), _mode(self.size, rate) | {"input_format": "mjpeg"}]

    def _merit(self, container: InputContainer) -> tuple[bool, float]:
        """Whether it has the size asked for, and how much of the rate; (True, 1) leaves nothing to wish for."""
        video, wanted = container.streams.video[0], NEAR_RATE * (self.rate or USUAL_RATE)
        return self.size in (None, (video.cctx.width, video.cctx.height)), min(
            float(video.average_rate or wanted) / wanted, 1
        )

    def open(self, timeout: float) -> InputContainer:
        kind, address = capture_format(), self.address()

        def opened(mode: dict[str, str]) -> InputContainer:
            return open_container(address, mode | {"fflags": FLAGS}, format=kind, timeout=(timeout, timeout))

        granted, errors = [], []
        for mode in self.modes():
            try:
                container = opened(mode)
            except av.ExitError:
                raise
            except av.FFmpegError as error:
                errors.append(error)
                continue
            if kind != "v4l2" or (merit := self._merit(container)) == (True, 1):
                return container
            container.close()  # only one handle at a time can have the camera
            granted.append((merit, mode))
        if not granted:
            raise errors[0]
        return opened(max(granted, key=lambda pair: pair[0])[1])

    def packets(self, decoder: Decoder, timeout: float) -> Iterator["av.Packet[Any]"]:
        heard = monotonic()
        while monotonic() - heard < timeout:
            try:
                for packet in decoder.packets():
                    yield _own_copy(packet)
                    heard = monotonic()
                return
            except av.BlockingIOError:
                sleep(NOT_READY_PAUSE)
        raise TimeoutError

    def explain(self, error: av.FFmpegError | OSError) -> str:
        if isinstance(error, FileNotFoundError):
            return NO_SUCH_CAMERA
        if capture_format() != "v4l2" and not isinstance(error, av.ExitError | TimeoutError):
            return "it is in use, this program may not use it, or it has no such --size and --fps"
        return super().explain(error)
