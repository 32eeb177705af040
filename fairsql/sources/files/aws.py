"""The AWS settings, for deltalake, whose client would read them by rules of its own."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

SCHEMES = ("s3", "s3a")


def delta_options(s3fs: Any, bucket: str) -> dict[str, str]:
    """The endpoint, region and credentials with which s3fs reaches the bucket."""
    from fsspec.asyn import sync  # type: ignore[import-untyped]

    region, endpoint = s3fs.s3.meta.region_name, s3fs.s3.meta.endpoint_url
    # s3fs follows a bucket to its region, and deltalake does not.
    with suppress(PermissionError):
        region = s3fs.call_s3("head_bucket", Bucket=bucket).get("BucketRegion", region)
    options = {"aws_region": region} | endpoint_options(endpoint, bucket, region)
    if s3fs.anon:
        return options | {"aws_skip_signature": "true"}
    keys = (s3fs.key, s3fs.secret, s3fs.token)
    if not s3fs.key:
        found = sync(s3fs.loop, s3fs.session.get_credentials)
        keys = tuple(sync(s3fs.loop, found.get_frozen_credentials))[:3]
    names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    return options | {name: key for name, key in zip(names, keys, strict=True) if key}


def endpoint_options(endpoint: str, bucket: str, region: str) -> dict[str, str]:
    """Nothing for the usual endpoint, since deltalake then picks that of the bucket's region."""
    if re.fullmatch(r"https://s3([.-]\w\w-[\w-]+-\d)?\.amazonaws\.com", endpoint):
        return {}
    # A FIPS endpoint takes the bucket only in the host's name.
    if fips := re.fullmatch(r"https://(s3-fips(?:\.dualstack)?)\.[\w-]+\.amazonaws\.com", endpoint):
        host = f"https://{bucket}.{fips[1]}.{region}.amazonaws.com"
        return {"aws_endpoint_url": host, "aws_virtual_hosted_style_request": "true"}
    is_plain = endpoint.startswith("http:")
    return {"aws_endpoint_url": endpoint, "aws_allow_http": str(is_plain).lower()}
