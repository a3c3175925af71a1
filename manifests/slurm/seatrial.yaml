# Two nodes of gpu:amd:8 with RoCE and a shared file system, under Pyxis. Every key is optional.
target: slurm
fabric: ib # InfiniBand or RoCE
nodes: {count: 2, gpus: 8, fabric_devices: 8}
storage: {path: /mnt/weka/seatrial}
slurm:
  partition: gpu
  time_limit: "01:00:00"
  container:
    mounts: [/dev/infiniband:/dev/infiniband]
