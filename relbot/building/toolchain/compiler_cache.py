"""The compiler cache, and the ways to put it in front of host and HIP compilers.

| Compiles                          | Reaches the cache through                          |
| torch's host code                 | CMAKE_C_COMPILER_LAUNCHER and its C++ twin         |
| HIP as a CMake language (2.13+)   | CMAKE_HIP_COMPILER_LAUNCHER                        |
| HIP through hipcc                 | HIP_CLANG_PATH, a folder of scripts named as clang |
| other projects' host code         | CC and CXX, scripts too: setuptools has no launcher |
"""

import json
import os
import re
import shlex
import shutil
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from relbot import host, process
from relbot.building.options import BuildOptions
from relbot.building.toolchain import compiler_scripts
from relbot.errors import BuildError, UsageError
from relbot.workfolder.layout import WorkDir

SHARE_OF_DISK_LIMIT = 0.3
_CLANG = re.compile(r"(amd)?clang(\+\+)?(-\d+)?")
_SCCACHE_SERVER_SETTINGS = ("SCCACHE_", "AWS_", "ACTIONS_")


@dataclass(frozen=True)
class CompilerCache:
    name: str
    program: Path
    env: Mapping[str, str]
    work: WorkDir

    @property
    def has_server(self) -> bool:
        return self.name == "sccache"

    @property
    def can_use_scripts(self) -> bool:
        """hipcc, make and setuptools all split a compiler's path at spaces."""
        return not re.search(r"[^\w@%+=:,./-]", self.work.root.as_posix())

    def counts(self, base: Mapping[str, str]) -> tuple[int, int]:
        """Hits and misses so far."""
        env = {**base, **self.env}
        if self.name == "ccache":
            output = process.run([self.program, "--print-stats"], env=env).stdout
            found = {name: int(count) for name, count in re.findall(r"^(\w+)\t(\d+)", output, re.MULTILINE)}
            hits = found.get("direct_cache_hit", 0) + found.get("preprocessed_cache_hit", 0)
            return hits, found.get("cache_miss", 0)
        output = process.run([self.program, "--show-stats", "--stats-format=json"], env=env).stdout
        with suppress(ValueError, KeyError):
            stats = json.loads(output)["stats"]
            return sum(stats["cache_hits"]["counts"].values()), sum(stats["cache_misses"]["counts"].values())
        return 0, 0

    @contextmanager
    def serving(self, base: Mapping[str, str]) -> Iterator[None]:
        """sccache's server alone gets the runner's storage credentials; the build only gets its port."""
        storage = {
            key: value for key, value in os.environ.items() if key.startswith(_SCCACHE_SERVER_SETTINGS)
        }
        started = process.run(
            [self.program, "--start-server"], env={**base, **storage, **self.env}, timeout=60
        )
        if not started.ok:
            raise BuildError(
                f"sccache did not start: {started.stderr.strip()}",
                "Check build.remote-cache and the runner's SCCACHE_ variables.",
            )
        try:
            yield
        finally:
            process.run([self.program, "--stop-server"], env={**base, **self.env}, timeout=30)

    def wire(
        self,
        env: Mapping[str, str],
        *,
        by_launcher: bool,
        hip_language: bool,
        headers: Mapping[str, Path] | None = None,
    ) -> dict[str, str]:
        """`env` with its own compilers behind the cache. `by_launcher`: CMake compiles all host code.

        `headers` are include folders whose path names the Python. The compiler is given copies at fixed
        paths, so a file that reads the same headers under another Python is the same compile.
        """
        wired = {**self.env, "CMAKE_HIP_COMPILER_LAUNCHER": str(self.program), **env}
        if host.WINDOWS:  # no scripts here; hipcc takes a launcher from ROCm 7.13
            launchers = ("CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER", "HIP_CLANG_LAUNCHER")
            return dict.fromkeys(launchers, str(self.program)) | wired
        shims = self.work.root / ("shims/extension" if headers else "shims")
        copies = {folder: shims / name for name, folder in (headers or {}).items() if self.can_use_scripts}
        for folder, copy in copies.items():
            compiler_scripts.copy_headers(folder, copy)
        first = compiler_scripts.moving_headers(copies)
        # torchaudio puts ccache in front of the scripts, where it would hash the paths before they are moved.
        # So ccache is off, except behind a script.
        if copies and "CCACHE_DISABLE" not in env:
            wired["CCACHE_DISABLE"] = "1"
            first = f"unset CCACHE_DISABLE\n{first}"
            run = f'exec {shlex.quote(str(self.program))} "$@"'
            launcher = compiler_scripts.write(shims / "launcher", [str(self.program)], first, run)
            wired["CMAKE_HIP_COMPILER_LAUNCHER"] = env.get("CMAKE_HIP_COMPILER_LAUNCHER", str(launcher))
        for language, variable, name in (("C", "CC", "cc"), ("CXX", "CXX", "c++")):
            # Given a CXX named clang++, FindHIP ignores HIP_CLANG_PATH, and HIP code would go uncached.
            if (by_launcher and "clang++" not in env.get(variable, "")) or not self.can_use_scripts:
                wired.setdefault(f"CMAKE_{language}_COMPILER_LAUNCHER", str(self.program))
            elif compiler := compiler_command(env, variable):
                wired[variable] = str(self._script(shims / name, compiler, first))
        # CMake must see the real clang: behind a script it finds no HIP, and torch comes out CPU-only.
        if "HIP_CLANG_PATH" in env and not hip_language and self.can_use_scripts:
            real = Path(env["HIP_CLANG_PATH"])
            wired["HIP_CLANG_PATH"] = str(self._clang_folder(real, shims / "llvm", first))
        return wired

    def _clang_folder(self, real: Path, twin: Path, first: str) -> Path:
        """A twin of clang's folder. hipcc also looks there for other tools, and beside it for headers."""
        host.remove_tree(twin)
        (twin / "bin").mkdir(parents=True)
        for name in ("lib", "include", "amdgcn"):
            if (real.parent / name).exists():
                (twin / name).symlink_to(real.parent / name)
        for tool in real.glob("*"):
            if _CLANG.fullmatch(tool.name) and tool.is_file():
                scans = ""
                if self.name == "ccache":
                    scans = compiler_scripts.caching_scans(
                        self.program, [str(tool)], twin / "scan" / tool.name
                    )
                self._script(twin / "bin" / tool.name, [str(tool)], first, scans)
            elif tool.name.startswith(("clang", "llvm", "lld", "ld.", "llc", "opt", "amd")):
                (twin / "bin" / tool.name).symlink_to(tool)
        return twin / "bin"

    def _script(self, path: Path, compiler: list[str], *first: str) -> Path:
        run = f'exec {shlex.join([str(self.program), *compiler])} "$@"'
        if self.has_server:  # sccache stumbles over hipcc's questions to clang, such as --version
            run = f'case " $* " in *" -c "*) {run};; esac\nexec {shlex.join(compiler)} "$@"'
        return compiler_scripts.write(path, compiler, *first, run)


def compiler_command(env: Mapping[str, str], variable: str) -> list[str] | None:
    """What CC or CXX runs, with its full path. None if it is not installed."""
    default = "cl" if host.WINDOWS else {"CC": "cc", "CXX": "c++"}[variable]
    value = env.get(variable) or default
    words = [value] if host.WINDOWS or Path(value).is_file() else shlex.split(value)
    if len(words) > 1 and Path(words[0]).name in ("ccache", "sccache"):
        words = words[1:]
    program = shutil.which(words[0], path=env.get("PATH"))
    return [program, *words[1:]] if program else None


def choose(options: BuildOptions, work: WorkDir, path: str) -> CompilerCache | None:
    if options.cache == "none":
        return None
    names = ("ccache", "sccache") if options.cache == "auto" else (options.cache,)
    if options.cache == "auto" and (options.remote_cache or "").startswith("s3:"):
        names = ("sccache",)
    megabytes = max(100, int(options.disk_limit_gb * SHARE_OF_DISK_LIMIT * 1024))
    for name in names:
        if program := shutil.which(name, path=path):
            settings = _ccache_settings if name == "ccache" else _sccache_settings
            return CompilerCache(name, Path(program), settings(work, megabytes, options.remote_cache), work)
    if options.cache != "auto" or options.remote_cache:
        raise BuildError(f"{names[0]} is not installed.", f"Install {names[0]}, or change build.cache.")
    return None


def _ccache_settings(work: WorkDir, megabytes: int, remote: str | None) -> dict[str, str]:
    env = {
        "CCACHE_DIR": str(work.root / "ccache"),
        "CCACHE_BASEDIR": str(work.root),
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_COMPILERCHECK": "content",  # a reinstalled compiler, or another runner's, is the same one
        "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime,locale",  # every checkout is new
        "CCACHE_MAXSIZE": f"{megabytes}Mi",
    }
    if remote:
        address = Path(remote).as_uri() if Path(remote).is_absolute() else remote
        env |= {"CCACHE_REMOTE_STORAGE": address, "CCACHE_SECONDARY_STORAGE": address}  # its name before 4.7
    return env


def _sccache_settings(work: WorkDir, megabytes: int, remote: str | None) -> dict[str, str]:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    env = {
        "SCCACHE_DIR": str(work.root / "sccache"),
        "SCCACHE_CACHE_SIZE": f"{megabytes}M",
        "SCCACHE_BASEDIRS": str(work.root),
        "SCCACHE_SERVER_PORT": str(port),
        "SCCACHE_IDLE_TIMEOUT": "0",
    }
    address = urlsplit(remote or "")
    if address.scheme == "s3":
        return env | {"SCCACHE_BUCKET": address.netloc, "SCCACHE_S3_KEY_PREFIX": address.path.strip("/")}
    if address.scheme in ("redis", "rediss"):
        return env | {"SCCACHE_REDIS_ENDPOINT": address.geturl()}
    if address.scheme in ("http", "https"):
        return env | {"SCCACHE_WEBDAV_ENDPOINT": address.geturl()}
    if remote:
        raise UsageError(
            f"sccache cannot use the remote cache '{remote}'.", "Give an s3://, redis:// or http:// address."
        )
    return env
