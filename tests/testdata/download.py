"""Copies a prefix of a test's bucket into a folder: download.py SCHEME BUCKET/PREFIX FOLDER."""

import os
import sys
from pathlib import Path
from urllib.parse import urlparse

from pyarrow import fs


def connect(scheme: str) -> fs.FileSystem:
    if scheme == "s3":
        return fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region="us-east-1")
    if scheme == "gs":
        host = urlparse(os.environ["STORAGE_EMULATOR_HOST"]).netloc
        return fs.GcsFileSystem(endpoint_override=host, scheme="http", anonymous=True)
    login = dict(part.split("=", 1) for part in os.environ["AZURE_STORAGE_CONNECTION_STRING"].split(";"))
    host = urlparse(login["BlobEndpoint"]).netloc
    return fs.AzureFileSystem(
        login["AccountName"],
        account_key=login["AccountKey"],
        blob_storage_authority=host,
        dfs_storage_authority=host,
        blob_storage_scheme="http",
        dfs_storage_scheme="http",
    )


def main(scheme: str, prefix: str, folder: str) -> None:
    store = connect(scheme)
    for info in store.get_file_info(fs.FileSelector(prefix, recursive=True)):
        if info.is_file:
            path = Path(folder + info.path.removeprefix(prefix))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(store.open_input_stream(info.path).read())


main(*sys.argv[1:])
