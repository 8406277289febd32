# A second stack, made of data alone: this file, components/pytorch*.yaml and checks/torch_*.py.
#     envbuild build -m pytorch torch25 torch28
#     envbuild test -m pytorch torch25 torch28    # epoch time and accuracy, side by side
version: 1
name: pytorch

defaults:
  components: {python: 3.11}

environments:
  torch{pytorch}:
    components: {pytorch: [2.5, 2.8]}

  torch25-gpu:
    as_of: 2024-12-01
    components: {pytorch-gpu: 2.5.1}

  nvcc-cuda124:
    components: {cuda: 12.4, nvcc: 12.4}
