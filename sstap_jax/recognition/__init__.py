"""KGMA on the command line: clip files, the paper's protocol, baselines and reports."""
