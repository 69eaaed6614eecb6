#!/usr/bin/env bash
#SBATCH --nodes 1
#SBATCH --ntasks 1
# Runs the command that submit.sh saved for this job, or for this task of an array.
exec bash "$1${SLURM_ARRAY_TASK_ID:+.$SLURM_ARRAY_TASK_ID}.sh"
