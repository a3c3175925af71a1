# Causes that GRPO, evaluation and the fetching of their inputs find.
model-unavailable:
  severity: unknown
  summary: The model is not on the nodes, and cannot be fetched.
  action: >-
    Check its name, in `grpo.model` or `training.model`. A gated model needs HF_TOKEN (`hf_token_secret` on Kubernetes). Where the nodes cannot reach
    Hugging Face, copy the model to shared storage and name that folder.
problems-unusable:
  severity: unknown
  summary: The problems cannot be read, or are too few to train on some and hold out the others.
  action: Check the keys under `grpo.data`, and `evaluation.problems`.
problems-unlearnable:
  severity: unknown
  summary: At no difficulty does the base model sometimes solve a problem and sometimes not, so GRPO cannot learn.
  action: Choose a stronger `grpo.model`, allow it more `grpo.answer_tokens`, or give problems in `grpo.data`.
grpo-not-possible:
  severity: unknown
  summary: The `grpo` section asks for something that this model, device or cluster cannot do.
  action: Change the key that the message names.
checkpoint-unusable:
  severity: unknown
  summary: The folder to evaluate is not on the nodes, or holds nothing that can be loaded.
  action: Set `evaluation.checkpoint` to a folder, under `storage.path`, with an adapter_config.json or a config.json.
model-regressed:
  summary: The trained model is significantly worse than the base model on held-out problems.
  action: Lower `grpo.learning_rate`. If rewards rose in training, check that the checkpoint belongs to this base model.
category-regressed:
  severity: warn
  summary: The trained model got significantly worse in one category, though not overall.
  action: Read the flipped examples. Training on few kinds of problem can cost others.
learning-not-proven:
  severity: warn
  summary: The trained model loads and answers, but its change on held-out problems may be chance.
  action: Raise `grpo.steps` or `evaluation.problems`. To fail on this, set `evaluation.min_gain`.
