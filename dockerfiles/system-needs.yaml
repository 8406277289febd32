# What well-known Python packages need of the system, which their metadata cannot say. `init` proposes it.
packages:
  - names: [opencv-python, opencv-contrib-python, imgaug, mmcv, mmcv-full, ultralytics]
    apt: [libgl1, libglib2.0-0, libsm6, libxext6, libxrender1]
  - names: [soundfile, pysoundfile, librosa]
    apt: [libsndfile1]
  - names: [phonemizer]
    apt: [espeak]
  - names: [gitpython]
    apt: [git]
  # numba takes TBB or OpenMP for its threads where it finds them.
  - names: [numba, librosa, resampy, umap-learn, shap]
    optional_libraries: [libtbb.so*, libgomp.so.1.0.0]
