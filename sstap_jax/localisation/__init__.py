"""SSTAP runs: their config, their folder, and training and predicting from files."""
