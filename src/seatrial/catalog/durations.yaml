# For `seatrial plan`: rough minutes of each layer, at levels standard and full. They are budgets, not measurements.
# `team` layers hold only `grpo.nodes` nodes. Starting is mostly the first pull of the image.
start: {cuda: [6, 6], cpu: [0.1, 0.1]}
infra: {cuda: [0.5, 3], cpu: [0.1, 0.5]}
gpu: {cuda: [2, 15], cpu: [0.2, 0.5]}
fabric: {cuda: [3, 6], cpu: [0.4, 1]}
training: {cuda: [4, 10], cpu: [0.8, 2]}
grpo: {cuda: [10, 10], cpu: [0.5, 0.5], team: true}
recovery: {cuda: [8, 45], cpu: [0.6, 12], team: true}
evaluation: {cuda: [3, 3], cpu: [0.1, 0.1], team: true}
