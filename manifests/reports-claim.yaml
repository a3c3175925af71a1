# The runs of one schedule, on the default storage class.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
