"""Object storage, in one process and on a cluster, against the S3 server on loopback that TAMIS_TEST_S3 names."""

import http.client
import http.server
import ipaddress
import multiprocessing
import os
import signal
import threading
import urllib.request
import uuid

import polars as pl
import pytest
import tamis
import tamis.dask
from distributed import Client, LocalCluster

SERVER = os.environ.get("TAMIS_TEST_S3")
SETTINGS = {
    "AWS_ENDPOINT": f"http://{SERVER}",
    "AWS_ALLOW_HTTP": "true",
    "AWS_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": "made-up-access-key",
    "AWS_SECRET_ACCESS_KEY": "made-up-secret-key",
}

pytestmark = pytest.mark.skipif(SERVER is None, reason="needs an S3 server")


def request(method, path, body=None):
    headers = {"Content-Type": "application/octet-stream", "x-amz-acl": "public-read-write"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(f"http://{SERVER}/{path}", body, headers, method=method)) as reply:
        return reply.read().decode()


@pytest.fixture(scope="module", autouse=True)
def settings():
    """With an endpoint and keys, no other address is ever tried."""
    assert ipaddress.ip_address(SERVER.rpartition(":")[0]).is_loopback
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("AWS_") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in SETTINGS.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="module")
def client(settings):
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def bucket():
    name = uuid.uuid4().hex
    request("PUT", name)
    return name


def put_rows(bucket, name, numbers):
    text = "n,x,site,note\n" + "".join(f'{n},{n * 7919 % 1000},s{n % 7},"a\n{n}"\n' for n in numbers)
    request("PUT", f"{bucket}/{name}", text.encode())
    return f"s3://{bucket}/{name}"


def frame(rows):
    return pl.DataFrame(rows)


def test_polars_reads_what_is_written_and_the_reverse(bucket):
    scan = tamis.scan(put_rows(bucket, "a.csv", range(50_000)))
    scan.write(f"s3://{bucket}/ours.parquet")
    options = {
        "storage_options": {name.lower(): value for name, value in SETTINGS.items()},
        "credential_provider": None,
    }
    read = pl.scan_parquet(f"s3://{bucket}/ours.parquet", **options)
    assert read.collect()["n"].to_list() == list(range(50_000))
    read.sink_parquet(f"s3://{bucket}/theirs.parquet", **options)
    assert tamis.scan(f"s3://{bucket}/the*").filter("n >= 49998").collect().column("n") == [49_998, 49_999]


def test_a_missing_object_is_a_file_error(bucket):
    with pytest.raises(tamis.FileError, match=f"s3://{bucket}/a.csv: there is no such object"):
        tamis.scan(f"s3://{bucket}/a.csv").count()


def test_a_later_run_sees_a_later_version(bucket):
    scan = tamis.scan(put_rows(bucket, "a.csv", range(5)))
    parts = scan.split(1 << 20)
    assert scan.count() == 5
    put_rows(bucket, "a.csv", range(1, 6))
    assert scan.collect().column("n") == [1, 2, 3, 4, 5]
    with pytest.raises(tamis.DataError, match="changed"):
        scan.merge([part.count() for part in parts])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_reads_too(bucket):
    scan = tamis.scan(put_rows(bucket, "a.csv", range(5)))
    assert scan.count() == 5
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(scan.count()), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 5


def dying_once(job, marker):
    """The same job, but the first worker that finishes part 3 is killed."""

    def run(*arguments):
        outcome = job(*arguments)
        if arguments[-1] == 3 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return outcome

    return run


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_cluster_that_loses_a_worker_gives_what_one_process_does(client, bucket, tmp_path, monkeypatch, form):
    for number in range(4):
        url = put_rows(bucket, f"csv/{number}.csv", [*range(number * 5000, number * 5000 + 5000), number * 11])
        tamis.scan(url).write(f"s3://{bucket}/parquet/{number}.parquet")
    jobs = ["_write", "_collect", "_check"]
    for job in jobs:
        monkeypatch.setattr(tamis.dask, job, dying_once(getattr(tamis.dask, job), tmp_path / job))
    shared = {"client": client, "part_bytes": 60_000}
    source = tamis.scan(f"s3://{bucket}/{form}/")
    kept = source.filter("x > 500")

    assert tamis.dask.write(kept, f"s3://{bucket}/out", "parquet", **shared).rows == kept.count()
    assert frame(tamis.scan(f"s3://{bucket}/out").collect()).equals(frame(kept.collect()))
    assert ".tamis" not in request("GET", f"{bucket}?list-type=2")
    for scan in [kept.aggregate("mean(x)", "median(n)", by="site"), kept.sort("x desc").limit(30)]:
        assert frame(tamis.dask.collect(scan, **shared)).equals(frame(scan.collect()))
    checked = source.contract(tamis.Contract().rule("small", "x < 998").unique("n"))
    whole = checked.report()
    assert "as in record" in str(whole.errors[-1])
    assert tamis.dask.report(checked, **shared).to_html().split("</time>")[1] == whole.to_html().split("</time>")[1]
    assert all((tmp_path / job).exists() for job in jobs)


class WithoutCopies(http.server.BaseHTTPRequestHandler):
    """Passes requests on to the server, but refuses each copy as S3 refuses one of more than 5 GiB."""

    refused = 0

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "x-amz-copy-source" in self.headers:
            WithoutCopies.refused += 1
            return self.send_error(400)
        connection = http.client.HTTPConnection(SERVER)
        connection.request(self.command, self.path, body, dict(self.headers))
        reply = connection.getresponse()
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.read())
        connection.close()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


def test_a_part_that_the_server_cannot_copy_is_published_all_the_same(client, bucket, monkeypatch):
    text = "n,note\n" + "".join(f"{n},{'x' * 1000}\n" for n in range(10_000))
    request("PUT", f"{bucket}/a.csv", text.encode())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), WithoutCopies) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT", f"http://127.0.0.1:{proxy.server_port}")
        tamis.dask.write(tamis.scan(f"s3://{bucket}/a.csv"), f"s3://{bucket}/out", client=client)
        proxy.shutdown()
    monkeypatch.undo()
    assert WithoutCopies.refused == 1
    assert tamis.scan(f"s3://{bucket}/out").collect()["n"] == list(range(10_000))
    assert ".tamis" not in request("GET", f"{bucket}?list-type=2")


def test_a_failed_cluster_run_leaves_no_object(client, bucket):
    url = put_rows(bucket, "a.csv", [*range(20_000), 7])
    scan = tamis.scan(url).contract(tamis.Contract().unique("n"))
    with pytest.raises(tamis.DataError, match="record 20002: fails the rule unique"):
        tamis.dask.write(scan, f"s3://{bucket}/out", client=client, part_bytes=60_000)
    assert request("GET", f"{bucket}?list-type=2").count("<Key>") == 1
