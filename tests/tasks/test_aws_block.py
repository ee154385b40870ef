"""prefect-aws's own block, on a real server."""

import os
import re
import sys
import uuid

import certifi
import pytest
from prefect_aws import AwsCredentials

import prefect_stratify as ps
from helpers import table
from prefect_stratify.flows import split_dataset
from prefect_stratify.tasks.credentials import locate
from relay import relay

ROLE = "arn:aws:iam::123456789012:role/splitter"


def saved(**fields):
    name = f"lake-{uuid.uuid4().hex}"
    keys = {"aws_access_key_id": "BLOCKKEY", "aws_secret_access_key": "dummy"}
    AwsCredentials(**keys, region_name="eu-north-1", **fields).save(name)
    return f"aws-credentials/{name}"


@pytest.mark.parametrize(("role", "key"), [(None, "BLOCKKEY"), (ROLE, "ASIA.*")])
def test_requests_are_signed_as_the_block_says(server, s3, bucket, role, key):
    s3.pipe(f"{bucket}/t.parquet", table(100).to_parquet())
    signers = []
    with relay(
        os.environ["AWS_ENDPOINT_URL"],
        lambda request: signers.append(request.headers["Authorization"]),
    ) as front:
        block = saved(assume_role_arn=role, aws_client_parameters={"endpoint_url": front.url})
        manifest = split_dataset(f"{bucket}/t.parquet", f"{bucket}/out", by="y", credentials=block)
    assert manifest.rows == 100 and signers
    assert all(re.search(rf"Credential={key}/\d+/eu-north-1/s3/", each) for each in signers)


def test_a_role_that_is_refused_is_explained(server, s3, monkeypatch):
    refusal = "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"
    with relay(os.environ["AWS_ENDPOINT_URL"], lambda request: (403, refusal)) as front:
        monkeypatch.setenv("AWS_ENDPOINT_URL", front.url)
        with pytest.raises(ps.StratifyError, match=r"sign in with the block .*AccessDenied"):
            locate("s3://bucket/out", saved(assume_role_arn=ROLE))


@pytest.mark.parametrize(
    ("tls", "verify"),
    [({"verify": False}, False), ({"verify_cert_path": certifi.where()}, certifi.where())],
)
def test_the_client_gets_the_blocks_settings(server, tls, verify):
    block = saved(aws_client_parameters={**tls, "use_ssl": False, "config": {"read_timeout": 7}})
    fs = locate("s3://bucket/out", block).fs
    assert (fs.client_kwargs["verify"], fs.client_kwargs["use_ssl"]) == (verify, False)
    assert fs.s3.meta.config.read_timeout == 7


def test_without_prefect_aws_the_extra_is_named(server, monkeypatch):
    block = saved()
    monkeypatch.setitem(sys.modules, "prefect_aws", None)
    with pytest.raises(ps.StratifyError, match="extra `aws`"):
        locate("s3://bucket/out", block)
