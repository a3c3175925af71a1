# A job on a cluster of its own. seatrial adds raycluster.yaml's spec, the submitter's pod, the retries and a deadline.
apiVersion: ray.io/v1
kind: RayJob
spec:
  # Two shells read this line, so the command itself is in a file.
  entrypoint: sh /etc/seatrial/entrypoint
  submissionMode: K8sJobMode
  # Kueue admits no RayJob without it. seatrial deletes the job sooner.
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
