"""An S3 server on loopback that checks credentials."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import boto3

from tests.support.mail import free_port

_SETUP_CALLS = 3


def _wait_for(port):
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise TimeoutError("moto did not start")


@contextmanager
def s3_server(checks_credentials=False):
    """Gives the environment that reaches it, and a client."""
    port = free_port()
    server = subprocess.Popen(
        [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)],
        env=os.environ | ({"INITIAL_NO_AUTH_ACTION_COUNT": str(_SETUP_CALLS)} if checks_credentials else {}),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        _wait_for(port)
        place = {"endpoint_url": f"http://127.0.0.1:{port}", "region_name": "us-east-1"}
        iam = boto3.client("iam", aws_access_key_id="setup", aws_secret_access_key="setup", **place)
        policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
        iam.create_user(UserName="reader")
        iam.put_user_policy(UserName="reader", PolicyName="all", PolicyDocument=json.dumps(policy))
        key = iam.create_access_key(UserName="reader")["AccessKey"]
        keys = {"aws_access_key_id": key["AccessKeyId"], "aws_secret_access_key": key["SecretAccessKey"]}
        client = boto3.client("s3", **keys, **place)
        client.create_bucket(Bucket="logs")
        environment = {name.upper(): value for name, value in keys.items()}
        environment |= {"AWS_ENDPOINT_URL": place["endpoint_url"], "AWS_REGION": "us-east-1"}
        yield environment | {"AWS_ALLOW_HTTP": "true", "AWS_EC2_METADATA_DISABLED": "true"}, client
    finally:
        server.terminate()
        server.wait()
