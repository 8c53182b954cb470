"""moto's S3 server on loopback, with dummy keys. No request can go anywhere else."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import boto3
import s3fs

SECRET = "dummy-secret-key"


@contextmanager
def s3_server(folder):
    """A client for the bucket `dumps`, and a count of the requests for data so far."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    endpoint, log = f"http://127.0.0.1:{port}", folder / "s3.log"
    environment = {
        **{
            key: value for key, value in os.environ.items() if not key.startswith(("AWS", "FSSPEC"))
        },
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy-key-id",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(folder / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "none"),
        "FSSPEC_S3_ENDPOINT_URL": endpoint,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with (
        mock.patch.dict(os.environ, environment, clear=True),
        log.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as server,
    ):
        try:
            while b"Running on" not in log.read_bytes():
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            s3fs.S3FileSystem.clear_instance_cache()
            client = boto3.Session().client("s3", endpoint_url=endpoint)
            client.create_bucket(Bucket="dumps")
            yield SimpleNamespace(
                client=client,
                downloads=lambda: len(re.findall(rb"GET /dumps/\w", log.read_bytes())),
            )
        finally:
            server.kill()
