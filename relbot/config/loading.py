"""Finds and reads the config, and knows the repository that it belongs to."""

from dataclasses import dataclass
from pathlib import Path

from relbot import yamlfile
from relbot.config.schema import Config
from relbot.datafiles import DataFiles
from relbot.errors import UsageError

CONFIG_PATH = Path(".github/relbot.yml")


@dataclass(frozen=True)
class Repository:
    """A maintainer's checkout. Without a config file it has the defaults and no targets."""

    root: Path
    config: Config
    document: yamlfile.Document | None = None

    @property
    def data(self) -> DataFiles:
        # A stranger's recipes/ folder that happens to be here overrides nothing.
        return DataFiles(self.root if self.document else None)

    def require_config(self) -> None:
        if self.document is None:
            raise UsageError(
                f"There is no {CONFIG_PATH.as_posix()} here or above.",
                "Run `relbot init --arch gfx906 --python 3.12`, with your GPU and Python.",
            )


def load(path: Path | None = None) -> Repository:
    """Read `path`, else the config of the repository around the current folder."""
    path = path or find(Path.cwd())
    if path is None:
        return Repository(Path.cwd(), Config.model_construct(targets=()))
    folder = path.absolute().parent
    document = yamlfile.read(path)
    return Repository(folder.parent if folder.name == ".github" else folder, document.parse(Config), document)


def find(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        spellings = [folder / CONFIG_PATH.with_suffix(suffix) for suffix in (".yml", ".yaml")]
        found = [path for path in spellings if path.exists()]
        if len(found) > 1:
            raise UsageError(f"Both {found[0]} and {found[1]} exist.", "Keep one of them.")
        if found:
            return found[0]
        if (folder / ".git").exists():
            break
    return None
