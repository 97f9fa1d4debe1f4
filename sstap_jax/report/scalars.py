"""A copy of a run's metrics.jsonl for TensorBoard."""

import importlib.util
import time
from pathlib import Path

from sstap_jax.files import atomic_path
from sstap_jax.history import read_history

_EVENTS = "events.out.tfevents."


def write_scalars(workdir: Path, checkpoint: int) -> None:
    """With the `tensorboard` extra, adds an event file for the steps up to `checkpoint`.

    Those steps are never trained again, so a resumed run repeats no point.
    """
    if importlib.util.find_spec("tensorboardX") is None:
        return
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.proto.summary_pb2 import Summary
    from tensorboardX.record_writer import RecordWriter

    folder = workdir / "tensorboard"
    steps = [path.suffix[1:] for path in folder.glob(f"{_EVENTS}*")]
    written = max((int(step) for step in steps if step.isdigit()), default=0)
    if not (lines := [x for x in read_history(workdir) if written < x["step"] <= checkpoint]):
        return
    # TensorBoard reads the files in the order of their names.
    with atomic_path(folder / f"{_EVENTS}{checkpoint:010d}") as scratch:
        writer = RecordWriter(str(scratch))
        for line in lines:
            step = int(line.pop("step"))
            values = [Summary.Value(tag=name, simple_value=value) for name, value in line.items()]
            event = Event(wall_time=time.time(), step=step, summary=Summary(value=values))
            writer.write(event.SerializeToString())
        writer.close()
