errors:
  - match: 'PML ucx cannot be selected'
    cause: OpenMPI was built without UCX, or UCX found no device that it accepts.
    fix: >-
      If `ompi_info | grep ucx` prints nothing, use the `openmpi` component, which has it. Without InfiniBand, add
      `--mca pml_ucx_tls any --mca pml_ucx_devices any`.
    example: "[node0:00042] PML ucx cannot be selected"
  - match:
      - 'shmget.{0,200}(?:No space left on device|Invalid argument|Cannot allocate memory)'
      - 'uct_iface_open\(sysv/memory\) failed: Out of memory'
    cause: A System V limit on shared memory was reached, either on the number of segments or on their size.
    fix: >-
      Compare `ipcs -l` with `ipcs -u`, and raise kernel.shmmni, kernel.shmall or kernel.shmmax (`docker run
      --sysctl`). Or keep UCX away from it with `-e UCX_TLS=^sysv`, and give `--shm-size 8g`.
    example: "UCX  ERROR shmget(size=4096000 flags=0x7b0) for mm_recv_desc failed: No space left on device"
  - match:
      - 'open\(file_name=/proc/\d+/fd/\d+[^)\n]*\) failed: (?:Permission denied|No such file)'
      - 'open in attach\. Permission denied\. File name is: /proc/'
    cause: >-
      The ranks are in different user namespaces or PID namespaces, so UCX cannot open another rank's shared memory
      through /proc. Apptainer without setuid, for example, gives each rank its own.
    fix: Set UCX_POSIX_USE_PROC_LINK=n for every rank (`mpirun -x`), or start all of a host's ranks in one container.
    example: "UCX  ERROR open(file_name=/proc/64773/fd/21 flags=0x0) failed: Permission denied"
  - match: '(?:Read|Wrote) -1, expected \d+, errno ?= ?(?:1|38)\b'
    cause: >-
      The container forbids OpenMPI's single-copy reads and writes, with which one rank reaches into another's
      memory (process_vm_readv).
    fix: >-
      Set OMPI_MCA_btl_vader_single_copy_mechanism=none, or give Docker `--cap-add SYS_PTRACE`. The `openmpi`
      component turns these copies off already.
    example: "[node0:00042] Read -1, expected 8192, errno = 1"
  - match:
      - 'uct_iface_open\(posix/memory\) failed: Out of memory'
      - 'Not enough memory to write total of \d+ bytes'
      - 'insufficient shared memory|out of shared memory|Error while creating shared memory segment'
    cause: /dev/shm, the shared memory, is too small. A container gets 64 MB unless it asks for more.
    fix: Give `--shm-size 8g` to `envbuild run` or `docker run`.
    example: "ucp_worker.c:1048 UCX  ERROR uct_iface_open(posix/memory) failed: Out of memory"
  - match:
      - 'ibv_(?:reg_mr|create_cq|create_qp).{0,200}Cannot allocate memory'
      - 'RLIMIT_MEMLOCK is \d+'
    cause: InfiniBand needs to lock more memory than the container may.
    fix: >-
      Use `envbuild run`, or give Docker `--cap-add IPC_LOCK --ulimit memlock=-1`. An engine without privileges
      has only your own limit (`ulimit -l`), which the admin can raise.
    example: "UCX  ERROR ibv_reg_mr(address=0x7f, length=37748736) failed: Cannot allocate memory"
  - match: 'has detected an attempt to run as root'
    cause: OpenMPI refuses to run as root.
    fix: Leave out --root, or give mpirun `--allow-run-as-root`.
    example: mpirun has detected an attempt to run as root.
  - match: There are not enough slots available
    cause: More ranks were asked for than the hosts have slots, which are cores unless a hostfile says otherwise.
    fix: Lower -np, or give mpirun `--oversubscribe`.
    example: There are not enough slots available in the system to satisfy the 4
  - match:
      - unable to reliably start one or more daemons
      - 'Host key verification failed|Permission denied \(publickey'
      - '(?:plm_rsh_agent|orted: command not found)'
    cause: ssh cannot log in to the other host without a prompt, or finds no MPI there.
    fix: >-
      `ssh HOST mpirun --version` must work with no question asked. On one machine, `envbuild run --nodes N` sets
      that up; docs/guides/clusters.md shows it for several.
    example: ORTE was unable to reliably start one or more daemons.

libraries:
  - match: 'lib(?:mpi\w*|open-(?:pal|rte))\.so\.40.*|libmpi\.so'
    cause: OpenMPI is missing, or is not on the loader's path.
    fix: "Add `openmpi: 4.1.2` under `components:`."
    example: libmpi.so.40
  - match: 'libuc[mpst]\.so.*'
    cause: UCX is missing, or is not on the loader's path.
    fix: "Add `ucx: 1.9.0` under `components:`."
    example: libucp.so.0
  - match: 'lib(?:ibverbs|rdmacm)\.so.*'
    cause: The InfiniBand user libraries are missing.
    fix: "Add `apt: [libibverbs1, librdmacm1, ibverbs-providers]`."
    example: libibverbs.so.1
