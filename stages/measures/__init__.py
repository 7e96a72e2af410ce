"""What is worked out from the objects."""
