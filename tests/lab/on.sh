#!/bin/bash
# on.sh NAME HOST COMMAND...: runs a command on one host of a lab, such as: on.sh k8slab cp kubectl get nodes
. "$(dirname "$0")/lab-lib.sh"
lab_named "${1:?which lab?}"
[[ -f $STATE/admin.conf ]] && export KUBECONFIG=$STATE/admin.conf
on "${@:2}"
