"""Makes the README's animation from the video that `isoline demo` writes. `make animation` runs both."""

from pathlib import Path

from PIL import Image

from isoline import read
from isoline.stages import every, resize

WIDTH, STRIDE = 480, 2

frames = list(read("isoline-demo/tracked.mp4") | every(STRIDE) | resize(WIDTH))
first, *rest = (Image.fromarray(frame.image[..., ::-1]) for frame in frames)
milliseconds = round(1000 * frames[1].time)
first.save(
    Path(__file__).parents[1] / "demo.webp", save_all=True, append_images=rest, duration=milliseconds, quality=60
)
