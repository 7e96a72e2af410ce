"""Which outlines are real, which belong together, and who are they? This stage knows nothing of pixels."""
