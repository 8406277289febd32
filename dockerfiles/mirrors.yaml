# Mirror presets for the settings file's `preset:`. Every file is verified by its hash, whoever serves it.
presets:
  china:
    mirrors:
      debian:
        - https://mirrors.tuna.tsinghua.edu.cn/debian
        - https://mirrors.ustc.edu.cn/debian
      debian-security:
        - https://mirrors.tuna.tsinghua.edu.cn/debian-security
        - https://mirrors.ustc.edu.cn/debian-security
      conda-forge:
        - https://mirrors.tuna.tsinghua.edu.cn/anaconda/cloud/conda-forge
        - https://mirrors.ustc.edu.cn/anaconda/cloud/conda-forge
      pypi:
        - https://mirrors.tuna.tsinghua.edu.cn/pypi/web/simple
        - https://mirrors.aliyun.com/pypi/simple
