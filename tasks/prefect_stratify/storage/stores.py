"""From a URL to a store's client, and from a path in the store back to a URL."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import fsspec

from ..core.errors import StratifyError


class Origin(NamedTuple):
    """A URL's scheme and host as they were written, and what stands for them in a path.

    A client's own URLs leave out Azure's account and a server's name, and so name another place.
    """

    url: str = ""
    path: str = ""


def connect(url: str, options: Mapping[str, Any] | None) -> tuple[Any, str, Origin]:
    """An fsspec filesystem, and the URL's path in it."""
    refuse_password(url)
    # A cached listing would hide another run's commit.
    settings = {"skip_instance_cache": True, "use_listings_cache": False, **(options or {})}
    try:
        fs, path = fsspec.url_to_fs(url, **settings)
    except (ImportError, ValueError) as error:
        raise StratifyError(
            f"Cannot open {url.split('://')[0]}:// addresses: {error}. "
            "For S3, install prefect-stratify's extra `s3`."
        ) from None
    return fs, path, _origin(url, path)


def url_of(fs: Any, path: str, origin: Origin) -> str:
    """A path as manifests, logs and events show it. On the web a query may be a signature."""
    if origin.url and f"{path}/".startswith(f"{origin.path}/"):
        url = origin.url + path.removeprefix(origin.path)
    else:
        url = str(fs.unstrip_protocol(path))
    return url.partition("?")[0] if url.startswith(("http://", "https://")) else url


def refuse_password(url: str) -> None:
    if re.search(r"://[^/@]*:[^@]*@", url):
        raise StratifyError(
            "The address holds a password, which would reach logs and manifests. "
            "Put credentials in the environment or in a Prefect block."
        )


def _origin(url: str, path: str) -> Origin:
    found = re.fullmatch(r"(\w+://[^/]+)(.*?)/*", url)
    if not found or "::" in url or not path.rstrip("/").endswith(found[2]):
        return Origin()
    return Origin(found[1], path.rstrip("/").removesuffix(found[2]))
