"""Shipped configs. `sstap --config=NAME` loads `NAME.py` from here."""
