"""Opens a zip archive, and tells a failing disk or network apart from a damaged archive."""

import errno
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile


def open_zip(source: Path | IO[bytes]) -> ZipFile:
    try:
        return ZipFile(source)
    except (BadZipFile, OSError) as problem:
        # zipfile reports a failed read of the archive's end as a bad archive.
        cause = problem if isinstance(problem, OSError) else problem.__context__
        # EINVAL is a seek outside the file, where a damaged directory points.
        if isinstance(cause, OSError) and cause.errno != errno.EINVAL:
            raise cause from None
        raise BadZipFile(str(problem)) from None
