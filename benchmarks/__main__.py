"""Everything that a user waits for, as the Markdown of docs/speed.md.

    python -m benchmarks [PART...]

It needs the `peers` extra, and takes about half an hour on 2 cores.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import jax

from benchmarks import commands, networks, pipeline
from benchmarks.measure import HEADER

ROWS = {
    part.__name__: part
    for part in (
        *(networks.bmn, networks.batches, networks.memory, networks.peak, networks.gtad),
        *(pipeline.step, pipeline.proposals, pipeline.nms),
        *(commands.evaluate, commands.input_pipeline, commands.start_up),
    )
}
# These print tables of their own. `extract` times the first clip in $SSTAP_DATA/videos.
SCRIPTS = ("kgma_speed", "formats", "report", "extract")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(known := [*ROWS, *SCRIPTS]))
    parts = parser.parse_args().parts or known
    if unknown := set(parts) - set(known):
        parser.error(f"there is no part {unknown.pop()}")
    # JAX would take most of a GPU's memory before PyTorch asks for any.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    print(f"On {jax.devices()[0].device_kind}, {os.cpu_count()} cores, jax {jax.__version__}\n")
    print(HEADER)
    for part in filter(parts.__contains__, ROWS):
        for row in ROWS[part]():
            print(row, flush=True)
    for part in filter(parts.__contains__, SCRIPTS):
        print(f"\n{part}", flush=True)
        clips = sorted(Path(os.environ.get("SSTAP_DATA", "data"), "videos").glob("*.mp4"))
        if part == "extract" and not clips:
            print("Skipped: it needs an .mp4 in $SSTAP_DATA/videos.")
        else:
            words = clips[:1] if part == "extract" else []
            subprocess.run([sys.executable, "-m", f"benchmarks.{part}", *words], check=False)


if __name__ == "__main__":
    main()
