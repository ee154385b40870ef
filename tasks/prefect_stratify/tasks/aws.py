"""s3fs's options from prefect-aws's block."""

from typing import Any

from pydantic import ValidationError

from ..core.errors import StratifyError
from ..storage import storage_errors


def s3_options(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Plain values and not a session, since they may travel to a cluster's workers."""
    block = _block(name, fields)
    client = block.aws_client_parameters.get_params_override()
    client.pop("config", None)
    if not isinstance(client.get("verify", True), bool):
        client["verify"] = str(client["verify"])
    if block.region_name:
        client["region_name"] = block.region_name
    config = dict(block.aws_client_parameters.config or {})
    unsigned = config.get("signature_version") == "unsigned"
    with storage_errors(f"sign in with the block {name}"):
        identity = {"anon": True} if unsigned else _identity(block)
    return {**identity, "client_kwargs": client, "config_kwargs": config}


def _block(name: str, fields: dict[str, Any]) -> Any:
    try:
        from prefect_aws import AwsCredentials
    except ImportError:
        raise StratifyError(
            f"The block {name} needs prefect-aws. Install prefect-stratify's extra `aws`."
        ) from None
    # prefect-aws takes a stored `verify` of null for false, and would drop the CA bundle.
    stored = fields.get("aws_client_parameters") or {}
    parameters = {key: value for key, value in stored.items() if value is not None}
    try:
        return AwsCredentials(**{**fields, "aws_client_parameters": parameters})
    except ValidationError as error:  # whose own text quotes the values
        fault = error.errors()[0]
        raise StratifyError(
            f"The block {name} cannot be used here: {'.'.join(map(str, fault['loc']))}: "
            f"{fault['msg']}. Edit the block, or name another."
        ) from None


def _identity(block: Any) -> dict[str, Any]:
    if not (block.assume_role_arn or block.aws_access_key_id):
        # s3fs finds the same credentials as the block would, and renews them when they expire.
        return {"profile": block.profile_name} if block.profile_name else {}
    keys = block.get_boto3_session().get_credentials().get_frozen_credentials()
    return {"key": keys.access_key, "secret": keys.secret_key, "token": keys.token}
