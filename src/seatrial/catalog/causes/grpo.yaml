# Causes that GRPO, evaluation and the fetching of their inputs find.
model-unavailable:
  severity: unknown
  summary: The model is not on the nodes, and cannot be fetched.
  action: >-
    Check its name. A gated model needs HF_TOKEN (`hf_token_secret` on Kubernetes). Where the nodes cannot reach
    Hugging Face, copy the model to shared storage and name that folder.
problems-unusable:
  severity: unknown
  summary: The problems cannot be read, or are too few to train on some and hold out the others.
  action: Check the keys under `grpo.data`, and `evaluation.problems`.
