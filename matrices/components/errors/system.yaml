errors:
  - match: '[Pp]ermission denied while trying to connect to the [Dd]ocker'
    cause: Your user may not use Docker's socket.
    fix: Join the group docker and log in again, or set ENVBUILD_ENGINE=embedded, which needs no rights.
    example: Got permission denied while trying to connect to the Docker daemon socket
  - match: Cannot connect to the Docker daemon
    cause: Docker is not running, or DOCKER_HOST points elsewhere.
    fix: Start Docker, or unset DOCKER_HOST. On Linux, ENVBUILD_ENGINE=embedded needs no Docker.
    example: Cannot connect to the Docker daemon at unix:///var/run/docker.sock.
  - match: 'failed to reexec: Permission denied|cannot clone: (?:Permission denied|Operation not permitted)'
    cause: Podman may not use a user namespace. Stock Ubuntu 24.04 forbids that to all but a few installed programs.
    fix: >-
      Install the system's Podman (`sudo apt install podman`) or Docker, or have the admin allow unprivileged user
      namespaces (docs/engines.md).
    example: "failed to reexec: Permission denied"
  - match: 'open\(.{1,2}/dev/net/tun.{1,2}\): (?:Permission denied|No such file)'
    cause: An engine without privileges needs /dev/net/tun to give a container a network of its own.
    fix: Leave out -p and give `--network host`. A port that the program opens is then the host's own.
    example: 'slirp4netns failed: open("/dev/net/tun"): Permission denied'
  - match: 'inotify.{0,200}[Nn]o space left on device|inotify watch limit reached'
    cause: The kernel's limit on watched files was reached.
    fix: Watch fewer files, or raise fs.inotify.max_user_watches with sysctl on the host.
    example: "inotify_add_watch failed: No space left on device"
  - match:
      - 'x509: certificate signed by unknown authority'
      - 'unable to get local issuer certificate|self[- ]signed certificate in certificate chain'
      - 'The certificate issuer is unknown|invalid peer certificate: UnknownIssuer'
    cause: >-
      The server's certificate is signed by a CA that this program does not trust. Most often it is the CA of a
      proxy that inspects TLS.
    fix: >-
      Get the CA's certificate from your admin. For envbuild's downloads, set `ca_bundle` (docs/network.md). For an
      engine, add it to the host's trusted certificates and restart the engine. In a container, mount it and set
      SSL_CERT_FILE and REQUESTS_CA_BUNDLE.
    example: 'Get "https://registry.example/v2/": x509: certificate signed by unknown authority'
  - match: "Version '(?P<version>[^'\\s]{1,100})' for '(?P<name>[^'\\s]{1,100})' was not found"
    cause: >-
      The pin {name}={version} is not in apt's lists. Debian keeps only a release's current version of a package in
      its pool, so a pinned one leaves with the next update.
    fix: >-
      Drop the pin and list {name} under `apt:`. The lock then pins it, and envbuild gets it from Debian's snapshot
      archive once it has left the pool.
    example: "E: Version '1.2-3' for 'curl' was not found"
  - match: '[Nn]o space left on device|Disk quota exceeded'
    cause: A disk is full, or /dev/shm if the path is under it.
    fix: "`envbuild doctor` shows the free space, and `envbuild clean` frees some. For /dev/shm, raise --shm-size."
    example: "OSError: [Errno 28] No space left on device"
    fallback: true
  - match: 'Could not open lock file /var/lib/(?:dpkg|apt)|requires superuser privilege'
    cause: Installing Debian packages takes root.
    fix: Add the package under `apt:`. To try it first, use `envbuild shell ENV --root`.
    example: "E: Could not open lock file /var/lib/apt/lists/lock - open (13: Permission denied)"
  - match:
      - "can't open file '/envbuild/out/(?P<name>[^'\\n]{1,200})'"
    cause: A check starts in an empty folder, so it does not see your {name}.
    fix: "Give the check `files: [{name}]`, and run the copy in /envbuild/checks/."
    example: "python: can't open file '/envbuild/out/train.py': [Errno 2] No such file or directory"
  - match: 'getpwuid\(\): uid not found|No user exists for uid|I have no name!'
    cause: The container's user id has no name in /etc/passwd.
    fix: Start it with `envbuild run`, which adds one.
    example: "KeyError: 'getpwuid(): uid not found: 1000'"
  - match: 'Temporary failure in name resolution|Could not resolve host|Network is unreachable'
    cause: The program wants the network. Builds and checks run without one.
    fix: >-
      Declare what it downloads as a package or an input, so that it is locked. Under `envbuild run` behind a
      proxy, add `-e HTTPS_PROXY`.
    example: "socket.gaierror: [Errno -3] Temporary failure in name resolution"
  - match: ['\d Killed\b', '^Killed *$', 'OOMKilled|exited on signal 9']
    cause: The process was killed, most often because memory ran out.
    fix: Use a smaller batch or fewer workers. Under Docker Desktop or WSL2, give the virtual machine more memory.
    example: "run.sh: line 3:    12 Killed                  python train.py"
  - match: ['\$.\\r.: command not found', '\^M: bad interpreter', '\\r.: No such file or directory']
    cause: The script has Windows line endings.
    fix: Save it with LF line endings, or run `dos2unix` on it.
    example: "run.sh: line 2: $'\\r': command not found"
  - match: '(?:^|[ /])(?P<name>[\w.+-]{1,60}): command not found'
    cause: The program {name} is not in the image, or not on its PATH.
    fix: Add the package that has it under `apt:`, `conda:` or `pip:`.
    example: "bash: line 1: git: command not found"
    fallback: true
