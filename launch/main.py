"""The `sstap` command, for use from a checkout."""

from sstap_jax.cli import main

if __name__ == "__main__":
    main()
