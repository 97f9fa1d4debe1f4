"""Video files to snippet features. Decoding and X-CLIP need the `video` extra."""
