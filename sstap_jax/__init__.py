"""Finds and names actions in long recordings from few labels."""
