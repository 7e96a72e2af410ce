"""The default method link by link, reading what each adds: six_stages.py VIDEO."""

import sys

from isoline import read, stages

pipeline = (
    read(sys.argv[1])  # 1. source
    | stages.scale_down
    | stages.look_ahead
    | stages.follow_camera
    | stages.fit_mixture  # 2. interframe mixture fit
    | stages.tensor_flow  # 3. tensor and flow
    | stages.compare_motion
    | stages.subtract_background
    | stages.smooth_features  # 4. coupled smoothing
    | stages.detect  # 5. detection
    | stages.track_contours  # 6. coupled tracking
)
print(pipeline)
for frame in pipeline:
    if frame.index % 20 == 0:
        print(
            f"frame {frame.index}: {frame[stages.Difference].mixture.mobile_share:.1%} mobile,",
            f"flow up to {abs(frame[stages.Flow].vectors).max():.1f} px,",
            f"{frame[stages.Detections].seeds.sum()} seed pixels,",
            f"ids {[found.id for found in frame.objects]}",
        )
