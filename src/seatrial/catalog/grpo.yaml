# How GRPO is run. A model's entry overrides `any_model`, and the config's `grpo` section overrides both.
default_model: Qwen/Qwen2.5-1.5B-Instruct

any_model:
  prompts: 16
  generations: 8
  prompt_tokens: 512
  answer_tokens: 256
  panel_tokens: 12
  micro_batch: 8
  gradient_checkpointing: true
  learning_rate: 5.0e-5
  lora_rank: 8
  heartbeat_seconds: 300
  lead_in: ""
  chat_form: "{}\n\nWork it out briefly, and put the final answer in \\boxed{{}}."
  plain_form: "Question: {}\nAnswer:"
  sums: null
  min_gain: null

# Models with a task on which they are known to learn. Shuffled rewards have gained 15 points on each, with a
# significant p-value, so the gain must be 30.
calibrated:
  tiny:
    prompts: 32
    answer_tokens: 2
    micro_batch: 256
    gradient_checkpointing: false
    learning_rate: 0.003
    heartbeat_seconds: 60
    min_gain: 30
  HuggingFaceTB/SmolLM2-135M-Instruct:
    sums: "${} + {} = "
    # For the other categories. It begins the reply, since this model would spend its tokens restating the question.
    lead_in: "The answer is "
    prompts: 8
    generations: 16
    answer_tokens: 2
    micro_batch: 64
    gradient_checkpointing: false
    learning_rate: 4.0e-4
    min_gain: 30
