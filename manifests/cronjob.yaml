# One schedule of health checks. `seatrial manifests cronjob` makes two of it, and adds the name, the times, the image,
# the level and the volumes.
apiVersion: batch/v1
kind: CronJob
metadata: {}
spec:
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 120
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 2
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          annotations:
            karpenter.sh/do-not-disrupt: "true"
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        spec:
          serviceAccountName: seatrial
          priorityClassName: seatrial
          restartPolicy: Never
          # Time to give the GPUs back.
          terminationGracePeriodSeconds: 120
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            fsGroup: 65532
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: controller
              command: [python3, -m, seatrial, monitor, --config=/etc/seatrial/seatrial.yaml, --report-dir=/reports]
              workingDir: /scratch
              env: [{name: HOME, value: /scratch}, {name: TMPDIR, value: /scratch}]
              # For SEATRIAL_WEBHOOK.
              envFrom: [{secretRef: {name: seatrial-notify, optional: true}}]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: config, mountPath: /etc/seatrial, readOnly: true}
                - {name: reports, mountPath: /reports}
                - {name: scratch, mountPath: /scratch}
          volumes:
            - {name: scratch, emptyDir: {}}
