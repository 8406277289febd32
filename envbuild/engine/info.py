"""Query an engine's version, platform and security settings."""

from dataclasses import dataclass

from envbuild.engine.client import Engine


@dataclass(frozen=True)
class EngineFacts:
    """The properties of an engine that affect how containers run on it."""

    name: str
    version: str
    system: str = "linux"
    architecture: str = "x86_64"
    kernel: str = ""
    embedded: bool = False
    in_desktop: bool = False
    """Whether it runs in Docker Desktop's virtual machine, which has its own network and devices."""
    rootless: bool = False
    """Whether a container's root maps to the user who runs the engine."""
    single_user: bool = False
    remaps_users: bool = False
    selinux: bool = False
    runtimes: tuple[str, ...] = ()
    folder: str = ""
    remote: bool = False
    cdi_folders: tuple[str, ...] = ()
    """Where Docker reads CDI files. It has none before version 25, or while that feature is off."""

    @property
    def in_wsl(self) -> bool:
        return "microsoft" in self.kernel.lower()

    @property
    def is_podman(self) -> bool:
        return self.name == "Podman"


def engine_facts(engine: Engine) -> EngineFacts:
    info = engine.info
    security = {
        option.partition(",")[0].removeprefix("name=") for option in info.get("SecurityOptions") or ()
    }
    return EngineFacts(
        name="Podman" if engine.is_podman else "Docker",
        version=info.get("ServerVersion", ""),
        system=info.get("OSType", ""),
        architecture=info.get("Architecture", ""),
        kernel=info.get("KernelVersion", ""),
        embedded=engine.kind == "embedded",
        in_desktop="Docker Desktop" in info.get("OperatingSystem", ""),
        rootless="rootless" in security,
        single_user=engine.single_user,
        remaps_users="userns" in security,
        selinux="selinux" in security,
        runtimes=tuple(sorted(info.get("Runtimes") or ())),
        folder=info.get("DockerRootDir", ""),
        remote=engine.is_remote,
        cdi_folders=tuple(info.get("CDISpecDirs") or ()),
    )
