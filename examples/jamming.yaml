# Our own registered environment through the general path, with mmfq's learner.
problem: rllib
env: rayjam-mmfq
env_config:
  task: {choice: [train-0, train-1, train-2, train-3, train-4, train-5, train-6, train-7, train-8, train-9]}
learner: q-learning
meta: {method: maml}
