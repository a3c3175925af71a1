# What seatrial may install on a node that lacks it. manifests/Dockerfile holds the same versions.
pins:
  accelerate: "1.16.0"
  datasets: "5.2.0"
  huggingface_hub: "2.8.0"
  peft: "0.22.0"
  transformers: "5.27.1"
  trl: "1.20.0"
# What is under test, or is built against it. These are never installed or replaced.
untouchable: [torch, torchvision, torchaudio, "*triton*", "nvidia-*", "cuda-*", numpy, ray, vllm]
