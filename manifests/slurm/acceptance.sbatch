#!/bin/bash
# The acceptance gate as a batch job. seatrial uses this allocation, and the job's exit code is its verdict.
#   sbatch --nodes=4 --partition=gpu acceptance.sbatch [MORE OPTIONS OF seatrial run]
#SBATCH --job-name=seatrial
#SBATCH --nodes=2
#SBATCH --gres=gpu:8
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=01:00:00
#SBATCH --output=seatrial-%j.out
# The other nodes go on when one fails, and a failure is reported, not tried again.
#SBATCH --no-kill
#SBATCH --no-requeue
# Two minutes before the time limit, seatrial is told to write its report.
#SBATCH --signal=B:TERM@120

exec seatrial run --target slurm "$@"
