"""Outputs at every frame of a sequence, from a few annotated frames and linear dynamics."""
