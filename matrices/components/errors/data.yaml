errors:
  - match:
      - 'in the disk cache and outgoing traffic has been disabled'
      - "Read-only file system: '/opt/data/\\.huggingface"
    cause: The code asks for a Hugging Face file that is not locked, and the Hub is turned off.
    fix: >-
      List its repository under `data:`, or widen `include`. To download it unlocked instead, set `HF_HUB_OFFLINE: 0`
      under `env:`.
    example: "OSError: [Errno 30] Read-only file system: '/opt/data/.huggingface/models--lab--net'"
  - match: "Read-only file system: '/opt/data/(?P<name>\\w[\\w.-]{0,99})"
    cause: The code writes into {name}, which is locked data and so is read-only.
    fix: Have it write its output and its caches under /work or in the home folder.
    example: "OSError: [Errno 30] Read-only file system: '/opt/data/rows/cache'"
