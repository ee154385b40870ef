"""From a URL to a store's client, and from a path in the store back to a URL."""

import os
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
_ALIASES = {"s3a": "s3", "gcs": "gs", "abfss": "abfs", "az": "abfs", "azure": "abfs"}
_ALIASES |= {"ssh": "sftp", "https": "http", "postgres": "postgresql"}
_WITHOUT_OPTIONS = {"file", "sqlite", "duckdb"}
_LIBPQ = re.compile(
    r"host(addr)?|port|dbname|user|pass(word|file)|options|service|(ssl|gss|krb|oauth|scram)\w+"
    r"|(fallback_)?application_name|connect_timeout|client_encoding|keepalives\w*|require\w+"
    r"|tcp_user_timeout|channel_binding|target_session_attrs|load_balance_hosts"
)


class Origin(NamedTuple):
    """A URL's scheme and host as they were written, and what stands for them in a path.

    A client's own URLs leave out Azure's account and a server's name, and so name another place.
    """

    url: str = ""
    path: str = ""


def connect(url: str, options: Mapping[str, Any] | None) -> tuple[Any, str, Origin]:
    """Give an fsspec filesystem, the URL's path in it, and the way back from paths to URLs."""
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
    """Write a path as manifests, logs and events show it. On the web a query may be a signature."""
    if origin.url and f"{path}/".startswith(f"{origin.path}/"):
        url = origin.url + path.removeprefix(origin.path)
    else:
        url = str(fs.unstrip_protocol(path))
    return url.partition("?")[0] if url.startswith(("http://", "https://")) else url


def refuse_password(url: str) -> None:
    # An @ in a query's value, or in a web address's path, does not end a password.
    bare = re.sub(r"(?<=[?&])(\w+=)[^&]*|^(https?://[^/]*:\d+/).*", r"\1\2", url.strip())
    if re.search(
        r"://[^/@]*:[^@]*@|^(abfss?|az)://.*[?&]sig=|^postgres.*[?&]\w*password=",
        bare,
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


def by_store(options: Mapping[str, Any] | None, *addresses: Any) -> dict[str, Any] | None:
    """File each option under the store that it is for, among those that a run's addresses name.

    Of the options that are not filed yet, PostgreSQL takes those that its client knows.
    """
    if not options:
        return None
    flat = [a for each in addresses for a in (each if isinstance(each, list | tuple) else [each])]
    urls = {os.fspath(a).strip() for a in flat if isinstance(a, str | os.PathLike)}
    stores = {_store(url.partition("://")[0]) for url in urls if "://" in url} - _WITHOUT_OPTIONS
    filed, loose = _filed_and_loose(options)
    if "postgresql" in stores and "postgresql" not in filed:
        filed["postgresql"] = {name: loose.pop(name) for name in [*loose] if _LIBPQ.fullmatch(name)}
    others = stores - {"postgresql", *filed}
    others = others - {"http"} or others  # a web server beside a bucket is taken to be open
    if loose and len(others) > 1:
        example = ", ".join(f'"{store}": {{...}}' for store in sorted(others))
        raise StratifyError(
            "The storage options do not say which store they are for, and one store's secrets "
            f"must not go to another. Give them as {{{example}}}."
        )
    return filed | dict.fromkeys(others or stores - {*filed}, loose)


def options_for(protocol: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Pick one store's options: those that are filed under it, or else those under none."""
    filed, loose = _filed_and_loose(options)
    if "::" in protocol and protocol not in filed:  # fsspec shares these out along the chain
        return {name: own for name, own in options.items() if name in protocol.split("::")} | loose
    return dict(filed.get(_store(protocol), loose))


def _filed_and_loose(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    stores = {"postgresql", *_ALIASES, *fsspec.available_protocols()}
    names = [name for name in options if name.rpartition("::")[2] in stores]
    filed = [name for name in names if isinstance(options[name], Mapping)]
    loose = {name: own for name, own in options.items() if name not in filed}
    return {_store(name): options[name] for name in filed}, loose


def _store(protocol: str) -> str:
    scheme = protocol.lower().partition("+")[0]
    return _ALIASES.get(scheme, scheme)


def without_secrets(options: Mapping[str, Any], message: str) -> str:
    """Take credentials out of a message, since a client that cannot use one may quote it."""
    for value in _texts(options):
        message = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "…", message)
    return message


def _texts(options: Mapping[str, Any]) -> Iterator[str]:
    for value in options.values():
        if isinstance(value, Mapping):
            yield from _texts(value)
        elif isinstance(value, str) and value:
            yield value
