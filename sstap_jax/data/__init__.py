"""Annotations, features and the batches made of them."""
