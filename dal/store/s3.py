"""The connection to an S3 bucket, and its errors. Keys come from the environment and stay here."""

import os
import re
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from dal.errors import DalError

T = TypeVar("T")

RETRIES = 7
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_SOURCES_OF_KEYS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_SKIP_SIGNATURE",
)
_IN_HEADERS = ("AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_REGION")
_KEYS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
NO_CONDITIONAL_PUTS = "the store does not honour conditional puts, so it could lose labels"
# What to say of an error whose text has this pattern.
_CAUSES = {
    "NoSuchBucket": "the bucket does not exist",
    "InvalidAccessKeyId|SignatureDoesNotMatch": f"the store refuses the keys; check {_KEYS}",
    "ExpiredToken|InvalidToken": "the store refuses AWS_SESSION_TOKEN; renew it",
    "RequestTimeTooSkewed": "this machine's clock is too far from the store's",
    "PermanentRedirect|AuthorizationHeaderMalformed|without LOCATION": (
        "the bucket is in another region; set AWS_REGION"
    ),
    "403 Forbidden|401 Unauthorized": f"access is denied; check {_KEYS}, and their rights",
    "501 Not Implemented": NO_CONDITIONAL_PUTS,
    "/latest/api/token|Missing (AccessKeyId|SecretAccessKey)": f"no keys were found; set {_KEYS}",
}


class StoreError(OSError, DalError):
    """The store cannot be reached, or refuses. A write that raises this may still arrive."""


def checked_url(text: str) -> str:
    """No message repeats the URL, as a faulty one may hold a key."""
    bucket, *steps = text.split(":", 1)[1].strip("/").split("/")
    if re.search("[@?]", text) or ":" in bucket:
        raise DalError(f"a study's URL may hold no key, '@' or '?'; set {_KEYS} instead")
    odd = any(step in ("", ".", "..") or not step.isprintable() for step in steps)
    if odd or not re.fullmatch(r"[\w.-]+", bucket, re.ASCII):
        raise DalError("a study's URL must have the form s3://BUCKET/FOLDER")
    return "/".join([f"s3://{bucket}", *steps])


def connect(bucket: str) -> Any:
    from obstore.store import S3Store

    if re.search("[@?]", endpoint := _endpoint()):
        raise StoreError(f"the S3 endpoint's URL may hold no key; set {_KEYS} instead")
    if endpoint and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
        raise StoreError("AWS_ENDPOINT_URL must have the form https://HOST or https://HOST:PORT")
    # The AWS tools obey this switch, and obstore does not.
    no_role = os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true"
    if no_role and not any(map(os.environ.get, _SOURCES_OF_KEYS)):
        raise StoreError(f"s3://{bucket}: no keys were found; set {_KEYS}")
    # obstore would panic at a key that no header can hold, such as one read with its line's end.
    if odd := [name for name in _IN_HEADERS if not re.fullmatch("[!-~]*", os.getenv(name, ""))]:
        raise StoreError(f"{odd[0]} holds a space, a line break or a character that no key has")
    client: Any = {"allow_http": endpoint.startswith("http://"), "timeout": timedelta(minutes=2)}
    retry: Any = {"max_retries": RETRIES, "retry_timeout": timedelta(seconds=45)}
    # Named outright, so that no spelling of the variable that obstore ignores leads to Amazon.
    config: Any = {"conditional_put": "etag"} | ({"endpoint": endpoint} if endpoint else {})
    store = partial(S3Store, bucket, config=config, client_options=client, retry_config=retry)
    return asking(f"s3://{bucket}", store)


def asking(url: str, request: Callable[[], T]) -> T:
    """The answer; or else FileNotFoundError, FileExistsError or StoreError."""
    from obstore.exceptions import AlreadyExistsError, BaseError

    failure: OSError
    try:
        return request()
    except AlreadyExistsError:
        failure = FileExistsError(url)
    except (BaseError, OSError) as error:
        absent = isinstance(error, FileNotFoundError) and "NoSuchBucket" not in str(error)
        failure = FileNotFoundError(url) if absent else StoreError(f"{url}: {_cause(str(error))}")
    raise failure  # out here it does not carry the store's answer, which may quote a key


def _cause(said: str) -> str:
    for pattern, cause in _CAUSES.items():
        if re.search(pattern, said):
            return cause
    store = f"the store at {_endpoint()}" if _endpoint() else "Amazon S3"
    if status := re.search(r"status code: (\d{3}[A-Za-z ]*)", said):
        code = re.search(r"<Code>(\w+)</Code>", said)
        return f"{store} answers {status[1]}{f' ({code[1]})' if code else ''}"
    if "InvalidCertificate" in said:
        return f"the certificate of {store} is not trusted; name its authority in SSL_CERT_FILE"
    if "HTTP error" in said:
        return f"cannot reach {store}"
    return f"{store} gives no usable answer; check AWS_ENDPOINT_URL and the other AWS_ variables"


def _endpoint() -> str:
    return next(filter(None, map(os.environ.get, _ENDPOINTS)), "")
