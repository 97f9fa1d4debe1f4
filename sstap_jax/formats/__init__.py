"""One small reader for each file layout that users hold. `sstap_jax.data` chooses among them."""
