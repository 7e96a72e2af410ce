"""Arrays in, arrays out. Holds all the compiled code, and imports nothing else of isoline's.

Level sets are positive inside. Images with several channels are channels x height x width.
"""
