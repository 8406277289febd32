# The well-known public sources. Only these are ever replaced by PyPI or conda-forge: any other may be private, and a
# public package with the name of a private one may be a stranger's.

# Indexes, pages of wheels, files and channels, as a host and the start of a path.
public_addresses: [
  data.dgl.ai/wheels, data.pyg.org/whl, dl.fbaipublicfiles.com/detectron2/wheels, download.openmmlab.com/mmcv,
  download.pytorch.org/whl, pypi.ngc.nvidia.com, pytorch-geometric.com/whl, storage.googleapis.com/jax-releases,
  storage.googleapis.com/tensorflow,
  # Mirrors that anyone can read.
  mirrors.aliyun.com, mirrors.cloud.tencent.com, mirrors.tuna.tsinghua.edu.cn, mirrors.ustc.edu.cn, pypi.douban.com,
  pypi.doubanio.com, pypi.tuna.tsinghua.edu.cn,
]

# conda channels by name. Each stands for its labels too, such as nvidia/label/cuda-11.8.0.
public_channels: [
  anaconda, bioconda, bottler, conda-forge, defaults, dglteam, fastai, fvcore, huggingface, intel, iopath, menpo, mindspore,
  numba, nvidia, omnia, plotly, pyg, pytorch, pytorch-lts, pytorch-nightly, pytorch3d, r, rapidsai, rdkit, rusty1s, soumith,
  xformers,
]

# The makers of these packages removed old releases from PyPI, and keep them on a page of their own.
archives:
  jaxlib: https://storage.googleapis.com/jax-releases/jax_releases.html
  mindspore: https://www.mindspore.cn/versions
