from isoline.stages.methods import track_objects
from isoline.stages.sources import read
__all__=["read"]
