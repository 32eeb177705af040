"""The AWS settings, for deltalake, whose client would read them by rules of its own."""

from __future__ import annotations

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
    options = {"aws_region": region}
    if not endpoint.endswith(".amazonaws.com"):
        is_plain = endpoint.startswith("http:")
        options |= {"aws_endpoint_url": endpoint, "aws_allow_http": str(is_plain).lower()}
    if s3fs.anon:
        return options | {"aws_skip_signature": "true"}
    keys = (s3fs.key, s3fs.secret, s3fs.token)
    if not s3fs.key:
        found = sync(s3fs.loop, s3fs.session.get_credentials)
        keys = tuple(sync(s3fs.loop, found.get_frozen_credentials))[:3]
    names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    return options | {name: key for name, key in zip(names, keys, strict=True) if key}
