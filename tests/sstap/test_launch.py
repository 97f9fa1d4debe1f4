import shlex
import subprocess
import sys
from pathlib import Path

import pytest

WORDS = ["train", "--config=custom", "--workdir=Ann's runs/$HOME; ls"]


@pytest.mark.parametrize(
    ("place", "program", "expected"),
    [
        (["slurm", "--nodes=2", "--gpus=4"], "sbatch", "--ntasks-per-node=4"),
        (["tpu", "--name=pod", "--zone=z", "--install=./x.whl"], "gcloud", "--worker=all"),
    ],
)
def test_a_dry_run_prints_a_command_whose_words_stay_text(place, program, expected):
    script = Path(__file__).parents[2] / "launch" / "submit.py"
    printed = subprocess.check_output([sys.executable, script, *place, "--dry-run", "--", *WORDS])
    command = shlex.split(printed.decode())
    assert command[0] == program and expected in command
    assert shlex.split(command[-1].partition("=")[2])[-4:] == [*WORDS, "--distributed"]
