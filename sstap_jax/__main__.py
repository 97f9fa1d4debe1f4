"""`python -m sstap_jax`, for where the `sstap` script is not on PATH."""

from sstap_jax.cli import main

main()
