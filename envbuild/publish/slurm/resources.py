"""The nodes, tasks and GPUs that a batch script asks for."""

from dataclasses import dataclass

from envbuild.errors import InputError


@dataclass(frozen=True)
class Resources:
    """Totals for the whole job, as sbatch's --nodes, --ntasks and --gpus are. None means the default."""

    nodes: int | None = None
    tasks: int | None = None
    gpus: int | None = None

    def __post_init__(self) -> None:
        for name, least in (("nodes", 1), ("tasks", 1), ("gpus", 0)):
            if (count := getattr(self, name)) is not None and count < least:
                raise InputError(f"--{name} {count} is too few", f"Give {least} or more.")
        for name, count in (("tasks", self.tasks), ("gpus", self.gpus)):
            if count and self.nodes and count < self.nodes:
                raise InputError(
                    f"--{name} {count} leaves some of the {self.nodes} nodes with none",
                    f"It is a total. For {count} on each node, give --{name} {count * self.nodes}.",
                )

    def directives(self, gpus_per_node: int | None) -> list[str]:
        """Return sbatch's options. A total that divides evenly is asked for per node, so that it is spread.

        `gpus_per_node` is the environment's own number, for when `gpus` is None. If both are None, each task
        gets one GPU.
        """
        nodes = self.nodes or 1
        tasks = self.tasks or nodes
        default_gpus = tasks if gpus_per_node is None else gpus_per_node * nodes
        totals = {"ntasks": tasks, "gpus": default_gpus if self.gpus is None else self.gpus}
        return [
            f"--nodes={nodes}",
            *(
                f"--{name}={total}" if total % nodes else f"--{name}-per-node={total // nodes}"
                for name, total in totals.items()
                if total
            ),
        ]
