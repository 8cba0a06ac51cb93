"""The keys of `.github/relbot.yml`. docs/config.md describes them."""

import re
from typing import Annotated, Literal

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from pydantic import AfterValidator, BeforeValidator, Field

from relbot.model import migrations, spelling
from relbot.model.names import OperatingSystem
from relbot.yamlfile import Lower, OneOrMore, Section, shaped

NO_INDEX = "none"
CONTAINER = "container"  # as a toolchain, it spells `system` with an image
RuntimeKind = Literal["system", "wheel"]
_YES, _NO = ("true", "yes", "on", "all"), ("false", "no", "off", "none")


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _without_password(url: str) -> str:
    if re.match(r"https?://[^/]*@", url):
        raise ValueError("the manifest would publish this address's login.\nUse git's credential helper.")
    return url


def _known_schema(number: int) -> int:
    if number != 1:
        raise ValueError(f"this relbot reads schema 1, not {number}.\nUpgrade relbot, or write 'schema: 1'.")
    return number


def _torch_range(text: str) -> str:
    """A PEP 440 range, from one, from a series (`2.15`, `2.15.x`) or from a version (`v2.15.1`)."""
    if plain := re.fullmatch(r"v?(\d+\.\d+)(\.\d+)?(\.[x*])?", text.strip().lower()):
        return f"=={plain[1]}{plain[2] or '.*'}"
    try:
        if specifiers := SpecifierSet(text):
            return str(specifiers)
    except InvalidSpecifier:
        pass
    raise ValueError(
        f"'{text}' is not a series, a version or a range.\n"
        'Write it like "2.15", "2.15.1", ">=2.14,<2.16" or "!=2.16.0".'
    )


def _previewed(value: object) -> object:
    """`true` is every Python, which is stored as None, and `false` is no Python."""
    word = str(value).strip().lower()
    return None if word in _YES else () if word in _NO else _split_commas(value)


def _without_at(value: object) -> object:
    return value.strip().removeprefix("@") if isinstance(value, str) else value


def _logins(value: object) -> object:
    return () if str(value).strip().lower() in _NO else _split_commas(value)


Commas = BeforeValidator(_split_commas)
Python = Annotated[str, AfterValidator(spelling.python_version)]
Rocm = Annotated[str, AfterValidator(spelling.rocm_version)]
Label = Annotated[
    str, shaped(spelling.RUNNER_LABEL, "a runner label", "Use letters, digits, '.', '_' and '-'.")
]
Variable = Annotated[str, shaped(r"[A-Za-z_][A-Za-z0-9_]*", "a variable's name", "Write it like USE_MPI.")]
Url = Annotated[str, shaped(r"(https?|file)://\S+", "an address", "Start it with https://.")]
UrlOrPath = Annotated[
    str,
    shaped(
        r"(https?|file)://\S+|(?![/\\]|\w+:)(?!.*\.\.[/\\])[^\n\0]+",
        "an address or a path in the repository",
        "Start it with https:// or file://, or give it relative to the repository's root.",
    ),
]
Index = Annotated[str, shaped(r"(https?|file)://\S+|none", "an index", "Give its address, or 'none'.")]
Repository = Annotated[
    str,
    AfterValidator(_without_password),
    shaped(r"(?!-|\w+::)[^\n\0]+", "a repository", "Give a git URL or a path."),
]
Image = Annotated[
    str, shaped(r"\w[\w./:@{}-]*", "an image", "Write it like rocm/dev-ubuntu-24.04:7.2-complete.")
]
Hash = Annotated[
    str, Lower, shaped(r"[0-9a-f]{64}", "a SHA-256", "Paste the 64 digits that sha256sum prints.")
]
Login = Annotated[
    str,
    BeforeValidator(_without_at),
    shaped(r"(?a)[A-Za-z0-9][\w-]{0,38}(/[\w.-]{1,100})?", "a GitHub name", "Write a login, or ORG/TEAM."),
]
Cron = Annotated[
    str, shaped(r"[\w*,/-]+( [\w*,/-]+){4}", "a cron line", "Write five fields: '23 */6 * * *'.")
]


class KernelArchive(Section):
    url: UrlOrPath
    sha256: Hash


class Target(Section):
    arch: Annotated[OneOrMore[str], Field(min_length=1)]  # several GPUs share one wheel
    python: Annotated[OneOrMore[Python], Field(min_length=1), Commas]
    torch: Annotated[str, AfterValidator(_torch_range)] | None = None
    previews: Annotated[OneOrMore[Python] | None, BeforeValidator(_previewed)] = None  # None: every Python
    paused: bool = False
    rocm: Rocm | None = None
    os: Annotated[OperatingSystem, Lower] = "linux"
    toolchain: Annotated[str, Lower] | None = None  # with `runtime`, it chooses one of relbot.rocm.routes
    runtime: Annotated[RuntimeKind, Lower] | None = None
    rocm_path: str | None = None
    image: Image | None = None
    runs_on: Annotated[OneOrMore[Label], Commas] = ()
    test_runs_on: Annotated[OneOrMore[Label], Commas] = ()
    gpu_test: bool = True
    timeout_hours: int = Field(23, ge=1, le=118)
    env: dict[Variable, str] = {}  # for torch's build, over the recipe's
    drop_rules: Annotated[OneOrMore[Annotated[str, BeforeValidator(migrations.rule_id)]], Commas] = ()
    extras: Annotated[OneOrMore[Annotated[str, Lower]], Commas] = ()
    kernels: KernelArchive | None = None

    @property
    def in_container(self) -> bool:
        return self.image is not None or self.toolchain == CONTAINER


class Upstream(Section):
    torch: Repository = "https://github.com/pytorch/pytorch"
    torchvision: Repository = "https://github.com/pytorch/vision"
    torchaudio: Repository = "https://github.com/pytorch/audio"
    rocm: OneOrMore[Repository] = ("https://github.com/ROCm/ROCm", "https://github.com/ROCm/TheRock")
    extras: dict[str, Repository] = {}  # project -> a mirror or fork of it
    fork: bool | None = None  # whether torch is AMD's fork; by default, whether it has related_commits
    index: Index | None = None  # for pairing; by default pip's. NO_INDEX uses the bundled table alone
    # AMD's indexes of the pip SDK. No one of them has every version, and they keep moving.
    rocm_index: OneOrMore[Url] = (
        "https://stable.repo.amd.com/rocm/whl-next/",
        "https://repo.amd.com/rocm/whl-multi-arch/",
    )


class Watch(Section):
    releases: bool = True
    candidates: bool = False
    branches: bool = True
    series: int = Field(1, ge=1, le=20)
    per_runner: int = Field(2, ge=1, le=50)
    retries: int = Field(3, ge=0, le=20)
    schedule: Cron = "23 */6 * * *"  # off the hour, when GitHub drops the fewest runs


class BuildSettings(Section):
    work_dir: str | None = None
    low_priority: bool = False
    jobs: int | None = Field(None, ge=1)
    disk_limit_gb: int = Field(100, ge=1)
    cache: Annotated[Literal["auto", "ccache", "sccache", "none"], Lower] = "auto"
    remote_cache: str | None = None


class Publish(Section):
    pages: bool = True
    site_url: Url | None = None
    private_index: Url | None = None
    keep_previews: int | None = Field(None, ge=1)  # of each GPU, Python and ROCm; None keeps all

    def site_address(self, default: str) -> str:
        """With a final slash. `default` is where the store serves a site."""
        return (self.site_url or default).rstrip("/") + "/"


class Config(Section):
    schema_: Annotated[int, AfterValidator(_known_schema)] = 1
    relbot_source: str | None = None
    notify: Annotated[OneOrMore[Login] | None, BeforeValidator(_logins)] = None  # None: a personal owner
    targets: Annotated[OneOrMore[Target], Field(min_length=1)]
    upstream: Upstream = Field(default_factory=Upstream)
    watch: Watch = Field(default_factory=Watch)
    build: BuildSettings = Field(default_factory=BuildSettings)
    publish: Publish = Field(default_factory=Publish)
