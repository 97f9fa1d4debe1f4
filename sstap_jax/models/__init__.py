"""Backbones that score boundaries and segments, and the heads of the pretext tasks."""
