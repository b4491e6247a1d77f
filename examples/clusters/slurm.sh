#!/bin/bash
# One study, shared among the tasks of an array. DIR is a folder that all nodes see, or gs://BUCKET/PATH.
#
#   sbatch examples/clusters/slurm.sh STUDY DIR
#
# sbatch's flags beat the lines below: --array=0-7 --gres=gpu:1 --partition=NAME

#SBATCH --job-name=ablate
#SBATCH --array=0-3
#SBATCH --time=04:00:00
#SBATCH --output=ablate-%A-%a.log
# A task that Slurm preempts starts again, and goes on from its checkpoints.
#SBATCH --requeue
#SBATCH --open-mode=append

exec ablate run "$1" --out "$2" --shard auto "${@:3}"
