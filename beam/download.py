"""Copies an export out of any file system that Beam knows, such as gs:// or s3://."""

import re
import shutil
from pathlib import Path

from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems


def download_version(url: str, scratch: Path) -> Path:
    """Copies the version at `url`, or the newest one under it, and returns the copy, which may be empty."""
    base = url.rstrip("/") + "/"
    [listing] = FileSystems.match([f"{base}**"])
    names = [file.path.removeprefix(base) for file in listing.metadata_list]
    versions = [found[1] for name in names if (found := re.fullmatch(r"([0-9]+/|)saved_model\.pb", name))]
    if not versions:
        return scratch
    version = max(versions, key=lambda prefix: int(prefix.rstrip("/") or 0))
    for name in names:
        # An object store may list folders too, and lets a name climb out of its folder.
        if name.startswith(version) and not name.endswith("/") and not {"", ".."} & set(name.split("/")):
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            source = FileSystems.open(base + name, compression_type=CompressionTypes.UNCOMPRESSED)
            with source, (scratch / name).open("wb") as copy:
                shutil.copyfileobj(source, copy)
    return scratch / version
