"""Download public data sets into the user's cache directory."""

import hashlib
import os
import shutil
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from wlkit.errors import InputError
from wlkit.io.files import prefix_errors, replace_atomically, validate_compression_ratio
from wlkit.runtime.progress import track_progress

TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"
BREC_URL = (
    "https://raw.githubusercontent.com/GraphPKU/BREC/"
    "966b5ed5c27bf6372ea081f90ef8c8b2a3342ebc/customize/Data/raw"
)
# The file stem and SHA-256 checksum of each category, in BREC's order.
BREC_FILES = {
    "basic": ("basic", "adef7f761b803026b515d94172399f5db72fe73859b0e489a1edfaa5874aeec2"),
    "regular": ("regular", "e9e85ff2003f50676e2a2ac7ef70b8ad919598c3042aaf8f5f6f43184bfdc663"),
    "strongly_regular": ("str", "6de58d99b80b7ace4529d17cf8fe3d000b496b3c2a7ab7f59fe3f28f61746d6f"),
    "extension": ("extension", "9b76b59842f997a502a83724daba033d793c5fbc9c2aa758834beb78d2309d4a"),
    "cfi": ("cfi", "e8d56d7c0a22768da8dfdcaae800bc8dc815fb10b1bf1b52dc7893ed68c4e92f"),
    "four_vertex_condition": (
        "4vtx",
        "a9e593c485f3fa08d3db967d7c545a4f5cf7f417f016c9a77a5c1cc646786cea",
    ),
    "distance_regular": ("dr", "11b861e1439ddee4c58fa04b523e874c25fdbb4ba867f3ac9104711cb3739d89"),
}
_MAX_DOWNLOAD_BYTES = 2**32


def get_cache_directory() -> Path:
    """Return `WLKIT_CACHE` if it is set, or else the platform's user cache directory."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("WLKIT_CACHE") or user_cache_path("wlkit"))


def make_cache_directory(directory: Path) -> None:
    """Create `directory`, which lies in the cache. Raise `InputError` if it is not writable."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=directory).close()
    except OSError as error:
        raise InputError(
            f"cannot write to the cache directory {directory}: {error.strerror}. "
            "Set WLKIT_CACHE to a writable directory"
        ) from None


def fetch_tu_archive(name: str) -> Path:
    """Return the cached zip file of the TU data set `name`, and download it if it is missing."""
    url = f"{(os.environ.get('WLKIT_TU_MIRROR') or TU_URL).rstrip('/')}/{name}.zip"
    return _download_if_missing(
        url, get_cache_directory() / "tu" / f"{name}.zip", _validate_tu_archive
    )


def fetch_brec_files(directory: Path | None = None) -> dict[str, Path]:
    """Return the path of each BREC category, from `directory` (.npy or .g6) or from the cache.

    Files missing from the cache are downloaded. Every .npy file's checksum is verified.
    """
    base_url = (os.environ.get("WLKIT_BREC_MIRROR") or BREC_URL).rstrip("/")
    files = {}
    for category, (stem, checksum) in BREC_FILES.items():
        validate = partial(_validate_checksum, checksum)
        if directory is None:
            path = _download_if_missing(
                f"{base_url}/{stem}.npy", get_cache_directory() / "brec" / f"{stem}.npy", validate
            )
        else:
            candidates = (
                directory / name for name in (f"{stem}.npy", f"raw/{stem}.npy", f"{category}.g6")
            )
            path = next(filter(Path.exists, candidates), directory / f"{stem}.npy")
        if path.suffix == ".npy":
            with prefix_errors(path), path.open("rb") as file:
                validate(file)
        files[category] = path
    return files


def _download_if_missing(url: str, path: Path, validate: Callable[[IO[bytes]], None]) -> Path:
    """Download `url` to `path` unless it exists. Store the file only if `validate` accepts it."""
    if os.path.exists(path):
        return path
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import urlopen

    make_cache_directory(path.parent)
    try:
        # The file is anonymous, so that a killed process leaves no partial download.
        with TemporaryFile(dir=path.parent) as file, urlopen(url, timeout=30) as response:
            length = int(response.headers.get("Content-Length", 0)) or None
            with track_progress(f"Fetching {path.name}", length) as advance:
                while block := response.read(2**16):
                    advance(file.write(block))
                    if file.tell() > _MAX_DOWNLOAD_BYTES:
                        raise ValueError("the download is larger than 4 GiB")
            validate(file)
            file.seek(0)
            with replace_atomically(path) as temporary_path, temporary_path.open("wb") as copy:
                shutil.copyfileobj(file, copy)
    except (OSError, ValueError, HTTPException) as error:
        if isinstance(error, HTTPError):
            error.close()  # it holds the open response
        raise InputError(
            f"could not fetch {url} ({error}). Download it yourself and save it as {path}"
        ) from None
    return path


def _validate_tu_archive(file: IO[bytes]) -> None:
    """Raise `ValueError` unless `file`, positioned at its end, is an intact TU zip file."""
    try:
        size = file.tell()
        with zipfile.ZipFile(file) as archive:
            validate_compression_ratio(size, sum(m.file_size for m in archive.infolist()))
            is_intact = archive.testzip() is None
            names = archive.namelist()
    except Exception as error:
        raise ValueError(f"the download is corrupt: {error}") from None
    if not is_intact or not any(name.endswith("_A.txt") for name in names):
        raise ValueError("the download is corrupt, or is not a TU data set")


def _validate_checksum(expected: str, file: IO[bytes]) -> None:
    file.seek(0)
    if hashlib.sha256(file.read()).hexdigest() != expected:
        raise ValueError("the SHA-256 checksum does not match that of BREC's file")
