"""From a URL to a store's client, and from a path in the store back to a URL."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import fsspec

from ..core.errors import StorageError, StratifyError
from .failures import storage_errors
from .sftp import Sftp

# The object stores that several runs can share: each protocol, and the extra with its client.
_EXTRAS = {
    **dict.fromkeys(("s3", "s3a"), "s3"),
    **dict.fromkeys(("gs", "gcs"), "gcs"),
    **dict.fromkeys(("abfs", "abfss", "az"), "azure"),
}


class Origin(NamedTuple):
    """A URL's scheme and host as they were written, and what stands for them in a path.

    A client's own URLs leave out Azure's account and a server's name, and so name another place.
    """

    url: str = ""
    path: str = ""


def connect(url: str, options: Mapping[str, Any] | None) -> tuple[Any, str, Origin]:
    """An fsspec filesystem, the URL's path in it, and the way back from paths to URLs."""
    refuse_password(url)
    protocol = url.partition("://")[0]
    own = options_for(protocol, options or {})
    # A cached listing would hide another run's commit. Not every client takes this option.
    uncached = {"use_listings_cache": False} if protocol in _EXTRAS else {}
    try:
        with storage_errors(f"open {protocol}:// addresses"):
            fs, path = fsspec.url_to_fs(url, **{"skip_instance_cache": True, **uncached, **own})
    except ImportError as error:
        extra = _EXTRAS.get(protocol)
        remedy = f"Install prefect-stratify's extra `{extra}`." if extra else error
        raise StratifyError(f"Cannot open {protocol}:// addresses. {remedy}") from None
    except StorageError as error:
        raise type(error)(without_secrets(own, str(error))) from None
    except (TypeError, ValueError) as error:
        raise StratifyError(
            f"Cannot open {protocol}:// addresses: {without_secrets(own, str(error)).rstrip('.')}. "
            "Check the address and the storage options."
        ) from None
    return Sftp(fs) if protocol in ("sftp", "ssh") else fs, path, _origin(url, path)


def url_of(fs: Any, path: str, origin: Origin) -> str:
    """A path as manifests, logs and events show it. On the web a query may be a signature."""
    if origin.url and f"{path}/".startswith(f"{origin.path}/"):
        url = origin.url + path.removeprefix(origin.path)
    else:
        url = str(fs.unstrip_protocol(path))
    return url.partition("?")[0] if url.startswith(("http://", "https://")) else url


def refuse_password(url: str) -> None:
    if re.search(
        r"://[^/@]*:[^@]*@|^(abfss?|az)://.*[?&]sig=|^postgres.*[?&]\w*password=",
        url.strip(),
        re.IGNORECASE,
    ):
        raise StratifyError(
            "The address holds a password, which would reach logs and manifests. "
            "Put credentials in the environment or in a Prefect block."
        )


def _origin(url: str, path: str) -> Origin:
    found = re.fullmatch(r"(\w+://[^/]+)(.*?)/*", url)
    if not found or "::" in url or not path.rstrip("/").endswith(found[2]):
        return Origin()
    return Origin(found[1], path.rstrip("/").removesuffix(found[2]))


def options_for(protocol: str, options: Mapping[str, Any]) -> Mapping[str, Any]:
    """Options can be given by protocol, so that one store's secrets never go to another."""
    if "::" in protocol or not all(isinstance(each, Mapping) for each in options.values()):
        return options
    if not options.keys() <= {"postgresql", *_EXTRAS, *fsspec.available_protocols()}:
        return options
    by_store = {_EXTRAS.get(name, name): own for name, own in options.items()}
    return dict(by_store.get(_EXTRAS.get(protocol, protocol), {}))


def without_secrets(options: Mapping[str, Any], message: str) -> str:
    """A client that cannot use a credential may quote it."""
    for value in _texts(options):
        message = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "…", message)
    return message


def _texts(options: Mapping[str, Any]) -> Iterator[str]:
    for value in options.values():
        if isinstance(value, Mapping):
            yield from _texts(value)
        elif isinstance(value, str) and value:
            yield value
