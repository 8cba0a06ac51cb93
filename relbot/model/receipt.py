"""What `relbot install` leaves in an environment, for `relbot doctor` and for the next install."""

from pathlib import Path

from pydantic import Field

from relbot.model.manifest import Requirements
from relbot.model.names import CONSTRAINTS_FILE, BuildKey
from relbot.model.packages import KERNELS_PROJECT, RUNTIME_PROJECT, SETTINGS_PROJECT
from relbot.model.record import Record, Stored

# Inside the environment's prefix.
FOLDER = Path("share", "relbot")
RECEIPT_PATH = FOLDER / "receipt.json"
CONSTRAINTS_PATH = FOLDER / CONSTRAINTS_FILE
# Where earlier versions put kernels and variables that came without a wheel. Both are only ever removed.
KERNELS_PATH = FOLDER / "rocblas"
STARTUP_FILE = "relbot-environment.pth"  # in site-packages
OWN_PROJECTS = (RUNTIME_PROJECT, KERNELS_PROJECT, SETTINGS_PROJECT)


class EditedProject(Record):
    """A pyproject.toml that holds a build's entries."""

    file: str  # from the environment's prefix, if that lies in the project and so moves with it
    names: tuple[str, ...]  # the packages whose entries were changed
    original: str  # the file without those changes

    def path(self, prefix: Path) -> Path:
        return (prefix / self.file).resolve()

    def is_in(self, file: Path, prefix: Path) -> bool:
        return self.path(prefix) == file.resolve()


class Receipt(Stored):
    tag: str
    key: BuildKey
    source: str  # the repository, site or folder, as `relbot install` takes it
    release_url: str
    versions: dict[str, str]  # project -> the version installed, with its label
    requirements: Requirements = Field(default_factory=Requirements)
    runtime_env: dict[str, str] = {}  # set by the settings wheel
    # KERNELS_PATH and CONSTRAINTS_PATH, if they are in use, under the prefix at the time of installing.
    kernels: str | None = None
    constraints: str | None = None
    pinned: bool = False  # the user named this release, so a plain `relbot install` keeps it
    packages: dict[str, str] = {}  # the runtime and the support wheels: project -> version
    dependencies: tuple[str, ...] = ()  # other packages that came with the build
    project: EditedProject | None = None

    @classmethod
    def find(cls, prefix: Path) -> "Receipt | None":
        """Reads an environment's receipt. None if there is none, and UsageError if it is damaged."""
        path = prefix / RECEIPT_PATH
        return cls.load(path) if path.is_file() else None
