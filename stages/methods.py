from isoline.stages.ahead import look_ahead
from isoline.stages.background import subtract_background
from isoline.stages.camera import follow_camera
from isoline.stages.detection import detect
from isoline.stages.flow import tensor_flow
from isoline.stages.grid import scale_down
from isoline.stages.mixture import fit_mixture
from isoline.stages.motion import compare_motion
from isoline.stages.smoothing import smooth_features
from isoline.stages.tracking import track_contours
def track_objects(causal=False,camera='auto',detail=1,remember=120):
    first = scale_down(detail=detail) if causal else scale_down(detail=detail) | look_ahead
    return first | follow_camera(camera=camera) | fit_mixture | tensor_flow | compare_motion(causal=causal) | subtract_background | smooth_features | detect | track_contours(causal=causal,remember=remember)
