# Which heads of GPT-2 finish "When Mary and John reached the park, John gave a ball to" with "Mary"? The task is from
# Wang et al. (2022). There is no `train:`, so the model is examined as it is.
name: ioi-gpt2
task: causal_lm
data: {synthetic: indirect_object, examples: 192} # a sixth as many are scored
model: {from: openai-community/gpt2}
knockouts:
  # In the paired prompt the other person gives, so the wrong answer would be right.
  heads:
    each: layers.*.heads.*
    answer: answer
    wrong_answer: wrong_answer
    paired: paired
  blocks:
    each: [layers.*.attention, layers.*.ffn]
    positions: last
    answer: answer
    wrong_answer: wrong_answer
    paired: paired
