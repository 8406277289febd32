# Which distribution provides a module.

# The first is the one to add. The others provide the module too, on PyPI or as conda packages.
modules:
  absl: absl-py
  acme: dm-acme
  argon2: argon2-cffi
  attr: attrs
  backports.functools_lru_cache: backports.functools-lru-cache
  bayes_opt: bayesian-optimization
  Bio: biopython
  box: python-box
  bs4: beautifulsoup4
  builtins: future
  cairo: pycairo
  cassandra: cassandra-driver
  classification_models: image-classifiers
  community: python-louvain
  concurrent: futures
  Crypto: [pycryptodome, pycrypto]
  Cryptodome: pycryptodomex
  cupy: [cupy, "cupy-*"]
  cv2: [opencv-python, "opencv-*", opencv, py-opencv]
  Cython: cython
  dateutil: python-dateutil
  decouple: python-decouple
  dgl: [dgl, "dgl-*"]
  dicom: dicom
  discord: discord.py
  dns: dnspython
  docx: python-docx
  dopamine: dopamine-rl
  dotenv: python-dotenv
  engineio: python-engineio
  enum: enum34
  faiss: [faiss-cpu, faiss-gpu, faiss]
  ffmpeg: ffmpeg-python
  fitz: pymupdf
  gflags: python-gflags
  gin: gin-config
  git: gitpython
  github: pygithub
  google.auth: google-auth
  google.cloud.bigquery: google-cloud-bigquery
  google.cloud.storage: google-cloud-storage
  google.oauth2: google-auth
  google.protobuf: protobuf
  googleapiclient: google-api-python-client
  graphviz: [graphviz, python-graphviz]
  grpc: grpcio
  haiku: dm-haiku
  hydra: hydra-core
  ignite: [pytorch-ignite, ignite]
  igraph: [python-igraph, igraph]
  Imath: openexr
  imblearn: imbalanced-learn
  IPython: ipython
  jose: python-jose
  jwt: pyjwt
  kafka: kafka-python
  keras: [keras, "keras-*gpu"]
  ldap: python-ldap
  Levenshtein: [python-levenshtein, levenshtein]
  magic: python-magic
  matplotlib: [matplotlib, matplotlib-base]
  mcubes: pymcubes
  MeCab: mecab-python3
  memcache: python-memcached
  mindspore: [mindspore, mindspore-gpu, mindspore-ascend, mindspore-dev]
  mmcv: [mmcv, mmcv-full]
  mpl_toolkits.basemap: basemap
  mpl_toolkits: [matplotlib, matplotlib-base]
  msgpack: [msgpack, msgpack-python]
  mxnet: [mxnet, "mxnet-*"]
  MySQLdb: [mysqlclient, mysql-python]
  nacl: pynacl
  nrrd: pynrrd
  onmt: opennmt-py
  onnxruntime: [onnxruntime, onnxruntime-gpu]
  open_clip: open-clip-torch
  OpenGL: pyopengl
  OpenSSL: pyopenssl
  osgeo: gdal
  ot: pot
  paddle: [paddlepaddle, paddlepaddle-gpu]
  past: future
  pdfminer: [pdfminer.six, pdfminer]
  PIL: [pillow, pillow-simd]
  pkg_resources: setuptools
  png: pypng
  pptx: python-pptx
  progressbar: [progressbar2, progressbar]
  psycopg2: [psycopg2-binary, psycopg2]
  pybullet_data: pybullet
  pybullet_envs: pybullet
  pylab: [matplotlib, matplotlib-base]
  pynvml: [pynvml, "nvidia-ml-py*"]
  pyro: pyro-ppl
  pywt: pywavelets
  pyximport: cython
  quaternion: numpy-quaternion
  rdkit: [rdkit, rdkit-pypi]
  rest_framework: djangorestframework
  retro: gym-retro
  ruamel.yaml: ruamel.yaml
  serial: pyserial
  skcuda: scikit-cuda
  skfmm: scikit-fmm
  skimage: scikit-image
  sklearn: scikit-learn
  skmultilearn: scikit-multilearn
  skopt: scikit-optimize
  skvideo: [scikit-video, sk-video]
  slugify: python-slugify
  snap: snap-stanford
  socketio: python-socketio
  socks: pysocks
  sonnet: dm-sonnet
  soundfile: [soundfile, pysoundfile]
  speech_recognition: speechrecognition
  stl: numpy-stl
  tables: [tables, pytables]
  talib: ta-lib
  telegram: python-telegram-bot
  tensorflow: [tensorflow, tensorflow-gpu, tensorflow-cpu, "tf-nightly*"]
  torch: [torch, pytorch, pytorch-cpu, pytorch-gpu]
  tree: dm-tree
  umap: umap-learn
  usb: pyusb
  websocket: websocket-client
  whisper: openai-whisper
  wx: wxpython
  yaml: pyyaml
  zmq: pyzmq

# Their distributions have their names. A project's file of the same name is seldom meant.
same_name: [
  accelerate, albumentations, boto3, chainer, click, datasets, dill, dlib, einops, evaluate, fairseq, fastai, fire,
  flask, flax, future, gensim, gym, h5py, horovod, imageio, jax, jaxlib, jinja2, joblib, jraph, lasagne, librosa,
  lightgbm, lmdb, lxml, metis, mpi4py, networkx, nltk, numba, numpy, omegaconf, onnx, packaging, pandas, plotly,
  psutil, pyarrow, pycocotools, pydensecrf, pytest, pytorch_lightning, ray, regex, requests, scipy, seaborn,
  sentencepiece, setuptools, simplejson, six, spacy, statsmodels, sympy, tensorboard, tensorboardX, theano, timm,
  tokenizers, torchaudio, torchtext, torchvision, tqdm, transformers, typing_extensions, wandb, xgboost,
]

# They exist only on another system, or in a hosted service.
foreign_modules: [
  _winapi, _winreg, AppKit, Foundation, google.colab, kaggle_secrets, msvcrt, objc, pythoncom, pywintypes, "win32*",
  winreg, winsound,
]
