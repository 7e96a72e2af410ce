"""Stages that change pictures, or choose frames and objects."""
