# Owns all that a run makes. It never starts a pod: the template is there because a Job must have one.
apiVersion: batch/v1
kind: Job
spec:
  parallelism: 0
  completions: 1
  ttlSecondsAfterFinished: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: lease
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {cpu: 10m, memory: 16Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
