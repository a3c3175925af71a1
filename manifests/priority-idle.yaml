# Below -10, Cluster Autoscaler adds no node for a pod and keeps none.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: seatrial-idle}
value: -100
preemptionPolicy: Never
description: The workers of seatrial's scheduled checks, which give way to every job.
