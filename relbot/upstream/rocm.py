"""ROCm's versions. No one repository names them all, and date order is not version order."""

import re

from packaging.version import Version

from relbot.upstream import git

_TAG = re.compile(r"refs/tags/(?:rocm|therock)-(\d+\.\d+)(\.\d+)?", re.ASCII)


def read_versions(url: str) -> set[Version]:
    refs = git.list_refs(url, ("refs/tags/rocm-", "refs/tags/therock-"))
    return {Version(tag[1] + (tag[2] or ".0")) for ref in refs if (tag := _TAG.fullmatch(ref))}
