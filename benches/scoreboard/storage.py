"""Jobs on object storage, from Python and beside Polars. They need an S3 server on this machine."""

import os
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import polars as pl

from .job import Call, Job, Source
from .tables import Table, sampled

BUCKET = "tamis-scoreboard"


def jobs(table: Table, address: str) -> Iterator[Job]:
    """The jobs on one table. This points the AWS settings of the process at the server, with made-up keys."""
    settings = {
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "made-up-access-key",
        "AWS_SECRET_ACCESS_KEY": "made-up-secret-key",
    }
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(settings)
    options: dict[str, Any] = {
        "storage_options": {name.lower(): value for name, value in settings.items()},
        "credential_provider": None,
    }

    csv_url = f"s3://{BUCKET}/{table.name}.csv"
    parquet_url = f"s3://{BUCKET}/{table.name}.parquet"
    scan_csv = sampled(lambda n: pl.scan_csv(csv_url, null_values=table.missing, infer_schema_length=n, **options))
    csv = Source(csv_url, None, scan_csv, prepare=partial(upload, f"{table.name}.csv"))
    scan_parquet = partial(pl.scan_parquet, parquet_url, **options)
    parquet = Source(parquet_url, None, scan_parquet, prepare=partial(upload, f"{table.name}.parquet"))

    def counted(name: str, source: Source) -> Job:
        call = Call(lambda tamis, _: pl.DataFrame({"count": [tamis.scan(source.path).filter(table.half).count()]}))
        return Job(name, "Object storage", source, call, f"select count(*) from t where {table.half}")

    yield counted("s3_csv", csv)
    yield counted("s3_parquet", parquet)
    lookup = Call(lambda tamis, _: tamis.scan(parquet_url).filter("row = 5000").to_polars())
    yield Job("s3_lookup", "Object storage", parquet, lookup, "select * from t where row = 5000")


@cache
def upload(path: str) -> None:
    """Puts a file in the bucket, once for each run."""
    import boto3

    client = boto3.client("s3")
    if BUCKET not in [bucket["Name"] for bucket in client.list_buckets()["Buckets"]]:
        client.create_bucket(Bucket=BUCKET)
    client.upload_file(path, BUCKET, path)
