"""From a trained network's maps to segments in seconds, and their classes."""
