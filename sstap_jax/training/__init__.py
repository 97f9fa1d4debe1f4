"""The train step and its parts. Pure functions: no files, configs or logging."""
