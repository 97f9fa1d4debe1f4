"""Starts one sstap command on every host of a Slurm job, a TPU VM or a TPU pod.

    python launch/submit.py slurm --nodes 2 --gpus 4 -- train --config=thumos --workdir=/shared/run
    python launch/submit.py tpu --name pod --zone us-central2-b -- train --workdir=gs://bucket/run

It needs only Python's own library, and sbatch or gcloud.
"""

import argparse
import shlex
import shutil
import subprocess
import sys

_SECONDS_TO_SAVE = 120


def slurm(options: argparse.Namespace, words: list[str]) -> list[str]:
    """JAX gives each of Slurm's tasks one GPU. SBATCH_PARTITION and its kin set the rest."""
    return [
        "sbatch",
        "--job-name=sstap",
        f"--nodes={options.nodes}",
        f"--ntasks-per-node={options.gpus}",
        f"--gpus-per-node={options.gpus}",
        f"--cpus-per-task={options.cpus}",
        f"--signal=TERM@{_SECONDS_TO_SAVE}",
        "--requeue",
        "--wrap=" + shlex.join(["srun", "sstap", *words]),
    ]


def tpu(options: argparse.Namespace, words: list[str]) -> list[str]:
    steps = [["python3", "-m", "sstap_jax", *words]]
    if options.install:
        steps.insert(0, ["python3", "-m", "pip", "install", "--quiet", "jax[tpu]", options.install])
    ssh = ["gcloud", "compute", "tpus", "tpu-vm", "ssh", options.name, f"--zone={options.zone}"]
    return [*ssh, "--worker=all", "--command=" + " && ".join(map(shlex.join, steps))]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    places = parser.add_subparsers(required=True)
    on_slurm, on_tpu = places.add_parser("slurm"), places.add_parser("tpu")
    on_slurm.add_argument("--nodes", type=int, default=1)
    on_slurm.add_argument("--gpus", type=int, default=1, help="on each node")
    on_slurm.add_argument("--cpus", type=int, default=4, help="for each GPU")
    on_tpu.add_argument("--name", required=True)
    on_tpu.add_argument("--zone", required=True)
    on_tpu.add_argument("--install", metavar="REQUIREMENT", help="where pip finds this package")
    for place, build in ((on_slurm, slurm), (on_tpu, tpu)):
        place.add_argument("--dry-run", action="store_true", help="print the command, and stop")
        place.add_argument("words", nargs="+", help="after --: train or predict, and its arguments")
        place.set_defaults(build=build)
    options = parser.parse_args()

    command = options.build(options, [*options.words, "--distributed"])
    print(shlex.join(command), flush=True)
    if not options.dry_run:
        if not shutil.which(command[0]):
            sys.exit(f"{command[0]} is not on PATH. Run this where it is, or add --dry-run.")
        sys.exit(subprocess.call(command))


if __name__ == "__main__":
    main()
