name: components
environments:
  g10: {as_of: 2020-11-20, components: {mindspore-gpu: 1.0.0}}
  g12: {as_of: 2021-06-20, components: {mindspore-gpu: 1.2.1}}
  ms10: {components: {mindspore: 1.0}}
  mpi: {components: {openmpi: , sshd: }}
  m13: {components: {mindspore: 1.3.0}}
  m20: {components: {mindspore: 2.0}}
  ml: {components: {mindspore: }}
  g15: {components: {mindspore-gpu: 1.5.0rc1}}
  g110: {components: {mindspore-gpu: 1.10}}
  pt113: {components: {pytorch: 1.13}}
  ptg: {components: {pytorch-gpu: 2.1}}
  c116: {components: {cuda: 11.6}}
