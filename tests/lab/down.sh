#!/bin/bash
# down.sh NAME: stops a lab, and removes its namespaces, cgroups and state.
. "$(dirname "$0")/lab-lib.sh"
lab_named "${1:?which lab?}"
lab_down
