#!/bin/bash
# A node's check before each job: Prolog=/etc/slurm/prolog.sh in slurm.conf.
# A failed prolog drains the node, so this fails only on a fault that the node's own driver reports. A tool that is
# missing, slow or unreadable proves nothing, and passes. It calls no Slurm command, and puts no load on a GPU.
set -u
# The devices of the training fabric, such as "mlx5_0 mlx5_1". Without them no port is checked: some are down by design.
FABRIC_DEVICES=${FABRIC_DEVICES:-}
SYS=${SYS:-/sys}
export PATH=${PROLOG_PATH:-/usr/sbin:/usr/bin:/sbin:/bin}
faults=()

if command -v nvidia-smi >/dev/null; then
  query=index,ecc.errors.uncorrected.volatile.total,remapped_rows.failure
  # Through a file, since a hung driver call outlives even SIGKILL, and would hold a pipe open.
  if said=$(mktemp); then
    timeout --signal=KILL 20 nvidia-smi --query-gpu="$query" --format=csv,noheader >"$said" 2>&1
    grep -q 'GPU is lost\|fallen off the bus' "$said" && faults+=("a GPU is lost")
    while IFS=', ' read -r gpu uncorrected unmapped; do
      [[ $gpu =~ ^[0-9]+$ ]] || continue
      [[ $uncorrected =~ ^[1-9][0-9]*$ ]] && faults+=("GPU $gpu has $uncorrected uncorrected memory errors")
      [[ $unmapped == Yes || $unmapped == 1 ]] && faults+=("GPU $gpu could not remap a row")
    done <"$said"
    rm -f "$said"
  fi
fi

for counter in "$SYS"/bus/pci/drivers/amdgpu/*/ras/umc_err_count; do
  grep -qs '^ue: [1-9]' "$counter" && faults+=("uncorrected memory errors in $counter")
done

for device in $FABRIC_DEVICES; do
  # INIT is the subnet manager's fault, and would drain every node at once.
  grep -qs ': DOWN' "$SYS/class/infiniband/$device/ports/1/state" && faults+=("$device is down")
done

for fault in ${faults[@]+"${faults[@]}"}; do
  echo "seatrial prolog: $fault" >&2
  logger -t seatrial-prolog -- "$fault" 2>/dev/null
done
((${#faults[@]} == 0))
