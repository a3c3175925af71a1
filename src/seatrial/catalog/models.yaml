# Model shapes, as arguments of transformers' Qwen2Config, and the settings under which each is known to learn.
tiny:
  shape:
    vocab_size: 512
    hidden_size: 64
    intermediate_size: 256
    num_hidden_layers: 2
    num_attention_heads: 4
    num_key_value_heads: 4
    max_position_embeddings: 128
    initializer_range: 0.08
    tie_word_embeddings: true
  parameters: 164544
  training: {sequence: 32, batch: 4, learning_rate: 0.003}
# The figures of Qwen/Qwen2.5-1.5B's config.json.
qwen2.5-1.5b:
  shape:
    vocab_size: 151936
    hidden_size: 1536
    intermediate_size: 8960
    num_hidden_layers: 28
    num_attention_heads: 12
    num_key_value_heads: 2
    max_position_embeddings: 131072
    tie_word_embeddings: true
  parameters: 1543714304
  training: {sequence: 128, batch: 1, learning_rate: 0.00002}
# Any model that is not listed.
other:
  training: {sequence: 128, batch: 1, learning_rate: 0.00001}
