# The pod that holds one node. seatrial adds the image, the worker as its arguments, the node's devices, the pin to
# the node, and what the config sets. `seatrial plan --objects` prints the result.
apiVersion: v1
kind: Pod
metadata:
  annotations:
    karpenter.sh/do-not-disrupt: "true"
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 10
  automountServiceAccountToken: false
  enableServiceLinks: false
  containers:
    - name: worker
      terminationMessagePolicy: FallbackToLogsOnError
      # Small, so that it fits beside anything. Hugepages need one of the two.
      resources:
        requests: {cpu: 100m, memory: 256Mi}
      volumeMounts:
        - {name: seatrial-scratch, mountPath: /seatrial}
        - {name: seatrial-shm, mountPath: /dev/shm}
  volumes:
    - {name: seatrial-scratch, emptyDir: {}}
    - {name: seatrial-shm, emptyDir: {medium: Memory}}
