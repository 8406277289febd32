# What to make of an import that modules.yaml does not have.

# Their distributions have their names. Unlike those in modules.yaml, they never take the place of a project's own
# file, or of a package from a source that may be private.
less_known: [
  addict, adjustText, aiofiles, aiohttp, alembic, allennlp, altair, annoy, anthropic, anyio, appdirs, argcomplete,
  arrow, astropy, astunparse, audioread, autograd, av, backoff, bcrypt, beartype, bitarray, bitsandbytes, blessed,
  blosc, bokeh, boto, botocore, bottle, bottleneck, brotli, cachetools, captum, cartopy, catboost, celery, certifi,
  cffi, chardet, charset_normalizer, chex, cloudpickle, cma, colorama, coloredlogs, colorlog, comet_ml, configargparse,
  configobj, conllu, contextlib2, cryptography, cssselect, cvxopt, cvxpy, cycler, cytoolz, dacite, dash, dask,
  dataclasses_json, dateparser, decorator, decord, deepdiff, deepspeed, defusedxml, diffusers, diskcache, distrax,
  django, dm_control, dm_env, docopt, docutils, dominate, easydict, editdistance, efficientnet_pytorch, elasticsearch,
  emcee, emoji, eventlet, fairscale, faker, fastapi, fastdtw, fastparquet, fastprogress, fasttext, feedparser, filelock,
  filterpy, fiona, flair, flask_cors, flask_login, flask_restful, flask_sqlalchemy, folium, fsspec, ftfy, funcy,
  fuzzywuzzy, fvcore, gdown, geopandas, geopy, gevent, glfw, glob2, gluoncv, gluonnlp, gpflow, GPUtil, GPy, gpytorch,
  gradio, greenlet, gunicorn, gymnasium, hdbscan, hickle, html5lib, httplib2, httpx, huggingface_hub, humanize,
  hyperopt, idna, ijson, imageio_ffmpeg, imagesize, imgaug, importlib_metadata, importlib_resources, imutils, inflect,
  iopath, ipdb, ipykernel, ipywidgets, isodate, itsdangerous, jieba, jiwer, jmespath, json5, jsonlines, jsonpickle,
  jsonschema, keras_applications, keras_preprocessing, kornia, langchain, langdetect, lightning, llvmlite, lmfit,
  loguru, lpips, lz4, mako, markdown, markupsafe, marshmallow, mediapipe, medpy, mido, ml_collections, mlflow, mlxtend,
  mmdet, mmengine, mock, monai, more_itertools, motmetrics, moviepy, mpmath, mujoco, mujoco_py, multiprocess, munch,
  munkres, music21, natsort, nbconvert, nbformat, neo4j, netCDF4, nibabel, nilearn, ninja, nose, numexpr, numpyro,
  oauth2client, oauthlib, ogb, open3d, openai, openpyxl, openTSNE, opt_einsum, optax, optuna, orjson, overrides,
  paramiko, parso, pathlib2, pathos, patsy, peewee, peft, pendulum, pexpect, pickle5, pika, plac, ply, plyfile, polars,
  portalocker, pretrainedmodels, pretty_midi, prettytable, prometheus_client, prompt_toolkit, ptflops, pulp, pyaudio,
  pybind11, pybullet, pyclipper, pycparser, pycuda, pydantic, pydicom, pyDOE, pydot, pydub, pyfiglet, pygame, pyglet,
  pygments, pygraphviz, pyhocon, pymatgen, pymc3, pymongo, pymysql, pynput, pyparsing, pypdf, PyPDF2, pyperclip,
  pypinyin, pyproj, PyQt5, PyQt6, pyqtgraph, pyquaternion, pyrender, pysam, PySide2, PySide6, pyspark, pytesseract,
  pytorch_msssim, pytorch_pretrained_bert, pytorch_transformers, pytz, pyvista, pyworld, qrcode, rapidfuzz, rarfile,
  rasterio, rawpy, rdflib, redis, reportlab, resampy, retrying, rich, rouge, rouge_score, rtree, s3fs, sacrebleu,
  sacred, sacremoses, safetensors, scanpy, schedule, scrapy, segmentation_models_pytorch, selenium,
  sentence_transformers, sentry_sdk, seqeval, setproctitle, shap, shapely, shortuuid, SimpleITK, smart_open, smplx,
  sortedcontainers, sounddevice, sox, sqlalchemy, stable_baselines, stable_baselines3, stanza, starlette, streamlit,
  structlog, submitit, tabulate, tenacity, tensorflow_addons, tensorflow_datasets, tensorflow_hub,
  tensorflow_probability, tensorflow_text, tensorlayer, tensorpack, termcolor, terminaltables, textblob, texttable,
  tflearn, thop, tifffile, tiktoken, tinydb, toml, tomli, tomlkit, toolz, toposort, torch_cluster, torch_geometric,
  torch_scatter, torch_sparse, torchdiffeq, torchfile, torchinfo, torchmetrics, torchnet, torchsummary, tornado,
  traitlets, trimesh, triton, trl, tweepy, twisted, typeguard, typer, tzlocal, ujson, ultralytics, unidecode, urllib3,
  uvicorn, visdom, vtk, watchdog, wcwidth, webdataset, websockets, werkzeug, wget, wordcloud, wrapt, xarray, xformers,
  xlrd, xlsxwriter, xlwt, xmltodict, xxhash, yacs, yapf, zarr, zstandard,
]

# What PyPI has under these names is not what code means by them, so they are reported and never installed.
unmapped: [
  # A project's own module that was never committed, or a neighbouring checkout.
  agent, agents, algorithms, api, app, args, arguments, attention, augment, augmentation, backbone, base, baselines,
  bert, blocks, build, callbacks, checkpoint, cifar, classifier, coco, common, conf, config, configs, constants, core,
  credentials, crf, criterion, data, data_loader, data_utils, dataloader, dataloaders, dataset, db, decoder, defaults,
  demo, detector, discriminator, distributed, embedding, emd, encoder, engine, env, environment, envs, eval,
  evaluation, examples, experiments, features, generator, graph, helper, helpers, hparams, imagenet, inference,
  io_utils, layers, lib, libs, loader, local_settings, log, logger, loss, losses, main, memory, metric, metrics, misc,
  mnist, model, models, module, modules, net, nets, network, networks, nms, nn, ops, opt, optim, optimization,
  optimizer, optimizers, options, opts, params, paths, pipeline, plot, policy, predict, preprocess, preprocessing,
  process, reader, resnet, rnn, run, runner, sampler, samplers, scheduler, scripts, secret, settings, shared, slim,
  solver, src, tasks, tests, tokenization, tokenizer, tools, torch_utils, tracker, train, trainer, training,
  transform, transformer, transforms, unet, util, utilities, utils, version, vgg, vis, visualization, visualize,
  visualizer, viz, vocab, wrappers,
  # Their makers publish them elsewhere.
  amp_C, apex, bpy, caffe, caffe2, clip, cv, detectron2, google, google3, graph_tool, gtk, ldm, maya, moxing,
  nvdiffrast, object_detection, pytorch3d, ranger, rospy, sip, smac, taming, tvm,
]

# A project needs one of these to do anything, so the first that it imports is added whatever its size.
frameworks: [jax, mindspore, mxnet, paddle, tensorflow, torch]
