"""What `relbot install` leaves in an environment, for `relbot doctor` and for the next install."""

from pathlib import Path

from pydantic import Field

from relbot.model.manifest import Requirements
from relbot.model.names import CONSTRAINTS_FILE, BuildKey
from relbot.model.record import Stored

# Inside the environment's prefix.
FOLDER = Path("share", "relbot")
RECEIPT_PATH = FOLDER / "receipt.json"
CONSTRAINTS_PATH = FOLDER / CONSTRAINTS_FILE
KERNELS_PATH = FOLDER / "rocblas"
# In site-packages. Python runs it at start-up, and it sets the variables that are not set already.
STARTUP_FILE = "relbot-environment.pth"
KERNELS_VARIABLE = "ROCBLAS_TENSILE_LIBPATH"


class Receipt(Stored):
    tag: str
    key: BuildKey
    source: str  # the repository, site or folder, as `relbot install` takes it
    release_url: str
    versions: dict[str, str]  # project -> the version installed, with its label
    requirements: Requirements = Field(default_factory=Requirements)
    runtime_env: dict[str, str] = {}  # set by STARTUP_FILE
    kernels: str | None = None  # the folder of rocBLAS kernels, which STARTUP_FILE puts in KERNELS_VARIABLE
    constraints: str | None = None  # the file that pip was told to obey

    @classmethod
    def find(cls, prefix: Path) -> "Receipt | None":
        """None where relbot installed nothing. A damaged receipt raises UsageError."""
        path = prefix / RECEIPT_PATH
        return cls.load(path) if path.is_file() else None
