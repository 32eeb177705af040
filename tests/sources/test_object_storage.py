"""Files and tables on S3 give what they give on disk. The server is moto's, on loopback."""

import bz2
import gzip
import random
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import fsspec
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import fairsql
from fairsql import addresses
from fairsql.errors import DatabaseError, DataError
from fairsql.sources.files import aws
from fairsql.sources.lakes import delta
from tests.support import BASIC, command, lakes, s3, write_spec
from tests.support.engines.servers import LOOPBACK, free_port
from tests.support.lakes import COUNTS, FLAGS, LIVE, counts

pytestmark = pytest.mark.slow

CSV = b"g,y,p\na,1,1\na,0,1\nb,1,0\n"


@pytest.fixture(scope="module")
def _running():
    with s3.running() as running:
        yield running


@pytest.fixture(autouse=True)
def server(_running, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _running.reset()
    yield _running
    _running.released.set()


def write(name, content=b""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)
    return name


def without_progress(said):
    return re.sub(r"Auditing\.\.\. .*\n", "", said)


def stored(server, kind, rows=LIVE):
    """The address of these rows in a new bucket."""
    bucket = server.bucket()
    if kind == "iceberg":
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        lakes.iceberg(rows, bucket)
    elif kind == "delta":
        lakes.delta(rows)
        server.upload("lake", bucket)
    else:
        parquet.write_table(rows, write("files/ml/t/a.parquet"))
        server.upload("files", bucket)
    return f"{bucket}/ml/t"


each_kind = pytest.mark.parametrize("kind", ["parquet", "delta", "iceberg"])


def test_every_kind_of_file_is_read(server):
    frame = LIVE.to_pandas()
    write("in/a.csv", CSV)
    write("in/a b+c@d[1]%20#é.csv", CSV)
    write("in/a.csv.gz", gzip.compress(CSV))
    write("in/a.csv.bz2", bz2.compress(CSV))
    write("in/wide.csv", ("Title\n\n" + CSV.decode().replace(",", ";")).encode("utf-16"))
    frame.to_json("in/a.jsonl", orient="records", lines=True)
    frame.to_excel("in/a.xlsx", index=False)
    parquet.write_table(LIVE, "in/a.parquet")
    feather.write_feather(LIVE, "in/a.feather")
    bucket = server.upload("in", server.bucket())
    for file in Path("in").iterdir():
        assert counts(f"{bucket}/{file.name}") == COUNTS, file


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_folders_globs_and_partitions(server, suffix):
    for group, rows in LIVE.to_pandas().groupby("g"):
        file = write(f"in/t/g={group}/part-0.{suffix}")
        getattr(rows[["y", "p"]], f"to_{suffix}")(file, index=False)
    write("in/t/_SUCCESS")
    write(f"in/t/.staging/g=a/part-0.{suffix}", Path(file).read_bytes())
    bucket = server.upload("in", server.bucket())
    for marker in ("t/g=a", "t/g=a/"):
        server.client.put_object(Bucket=bucket.removeprefix("s3://"), Key=marker)
    for pattern in ("", "/t/", "/t/*/*", f"/**/*.{suffix}", f"/t/g=?/part-[0-9].{suffix}"):
        assert counts(bucket + pattern) == COUNTS, pattern
    assert counts(f"{bucket}/t/g=b") == {"b": COUNTS["b"]}
    sql = fairsql.to_sql(source=f"{bucket}/t/*/*.{suffix}", **BASIC)
    assert f"'{bucket}/t/*/*.{suffix}'" in sql


def test_a_bad_file_gets_the_error_that_it_gets_on_disk(server):
    write("in/short.csv", CSV + b"b,1\n")
    write("in/copied.csv", (CSV + b"b,1\n").decode().encode("utf-16"))
    write("in/total.csv", CSV + b"Total,20,20\n")
    write("in/cut.parquet", b"PAR1" + bytes(40))
    write("in/empty.csv")
    bucket = server.upload("in", server.bucket())
    for name in [*(file.name for file in Path("in").iterdir()), "shrot.csv", "*.tsv"]:
        here, there = (command("audit", f"{p}/{name}", *FLAGS) for p in (Path.cwd() / "in", bucket))
        expected = without_progress(here.err).replace(str(Path.cwd() / "in"), bucket)
        assert (there.code, without_progress(there.err)) == (2, expected)


def test_a_nan_in_parquet_is_missing(server):
    address = stored(server, "parquet", LIVE.append_column("s", [[0.9, float("nan"), 0.8]]))
    groups = fairsql.audit(address, score="s", threshold=0.5, by="g").groups
    assert groups["n_missing_score"].tolist() == [1, 1, 0]


def test_a_file_that_is_added_between_two_audits_is_seen(server):
    address = stored(server, "parquet")
    assert counts(address) == COUNTS
    server.upload("files/ml/t/a.parquet", f"{address}/b.parquet")
    assert counts(address)["b"] == (2, 0, 0, 0, 2)


@each_kind
def test_only_the_live_rows_and_the_columns_in_use_are_fetched(server, kind):
    essays = [random.Random(i).randbytes(2_000_000) for i in range(3)]
    address = stored(server, kind, LIVE.append_column("essay", pa.array(essays)))
    server.reset()
    assert counts(address) == COUNTS
    assert server.n_bytes < 2_000_000
    if kind != "parquet":
        with pytest.raises(DataError, match=f"include deleted rows.*: {address}$"):
            counts(f"{address}/*/*.parquet")


def test_the_commands_take_an_address(server, tmp_path, monkeypatch):
    rows = pd.DataFrame({"sex": [*"FM"] * 50, "label": [0, 0, 1, 1] * 25})
    rows = rows.assign(score=[(i + 0.5) / 100 for i in range(100)])
    rows.to_csv("a.csv", index=False)
    bucket = server.bucket()
    server.upload("a.csv", f"{bucket}/part-1.csv")
    assert command("init", f"{bucket}/part-?.csv", "-o", "first.yml").code == 0
    assert fairsql.Spec.load("first.yml").source == f"{bucket}/part-?.csv"
    monkeypatch.setenv("LAKE", bucket)
    spec = write_spec(tmp_path, source="${LAKE}/*.csv", score="score", top="10%", by="sex")
    groups = fairsql.audit(spec=fairsql.Spec.load(spec)).groups
    assert groups["selection_rate"].tolist() == [0.1, 0.1, 0.1]


def test_a_missing_bucket_is_told_from_a_missing_key(server):
    for name in ("", "/a.csv", "/t/*.csv"):
        with pytest.raises(DataError, match=r"^The bucket s3://nowhere does not exist"):
            counts(f"s3://nowhere{name}")
    with pytest.raises(DataError, match=r"^The file s3://\w+/t/a.csv does not exist"):
        counts(f"{server.bucket()}/t/a.csv")


@each_kind
def test_denied_access_is_an_error_without_secrets(server, kind):
    address = stored(server, kind)
    for denies in (lambda _: True, lambda request: request.path.endswith(".parquet")):
        server.denies = denies
        ran = command("audit", address, *FLAGS)
        assert (ran.code, "error: access to s3://" in ran.err) == (3, True), ran.err
        assert s3.KEY not in ran.err


def test_a_folder_that_may_not_be_listed_is_not_left_out_in_silence(server):
    for name in ("open", "shut"):
        write(f"in/t/{name}/a.csv", CSV)
    bucket = server.upload("in", server.bucket())
    server.denies = lambda request: "shut" in request.args.get("prefix", "")
    for pattern in ("t", "t/*/*.csv"):
        with pytest.raises(DatabaseError, match="t/shut is denied"):
            counts(f"{bucket}/{pattern}")


@each_kind
def test_leave_to_read_one_prefix_is_enough(server, kind):
    address = stored(server, kind)
    server.denies = lambda request: "ml/t/" not in request.path + request.args.get("prefix", "")
    assert counts(address) == COUNTS


@each_kind
def test_a_profile_gives_the_credentials_and_without_any_the_error_says_so(
    server, kind, monkeypatch
):
    address = stored(server, kind)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(DatabaseError, match=r"no credentials.*AWS_PROFILE"):
        counts(address)
    server.reset()
    write("keys", b"[ana]\naws_access_key_id = ANASKEY\naws_secret_access_key = dummy\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "keys")
    monkeypatch.setenv("AWS_PROFILE", "ana")
    assert counts(address) == COUNTS
    assert all("ANASKEY" in signature for signature in server.signatures)


def test_an_endpoint_that_does_not_answer(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{LOOPBACK}:{free_port()}")
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    with pytest.raises(DatabaseError, match=r"^can't reach s3://some/a.csv"):
        counts("s3://some/a.csv")


@each_kind
def test_the_timeout_ends_a_read_that_hangs(server, kind):
    address = stored(server, kind)
    server.stalls = lambda request: request.path.endswith(".parquet")
    start = time.monotonic()
    with pytest.raises(DatabaseError, match="cancelled at the timeout"):
        counts(address, timeout=1)
    assert time.monotonic() - start < 10


def test_ctrl_c_ends_a_scan_that_hangs(server):
    address = stored(server, "delta")
    server.stalls = lambda request: request.path.endswith(".parquet")
    arguments = [sys.executable, "-m", "fairsql", "audit", address, *FLAGS]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE) as process:
        assert server.stalled.wait(60)
        process.send_signal(signal.SIGINT)
        said = without_progress(process.communicate(timeout=10)[1].decode())
    assert (said, process.returncode) == ("\ninterrupted\n", 130)


def test_another_scheme_goes_the_same_way():
    memory = fsspec.filesystem("memory")
    memory.pipe("/fairsql/t/a.csv", CSV)
    assert counts("memory://fairsql/t/*.csv") == COUNTS
    memory.rm("/fairsql", recursive=True)


@pytest.mark.parametrize(
    ("address", "module", "package"),
    [("gs://b/a.csv", "gcsfs", "gcsfs"), ("abfss://c@account.invalid/a.csv", "adlfs", "adlfs")],
)
def test_a_scheme_whose_package_is_missing_names_it(address, module, package, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    assert command("audit", address, *FLAGS).err.endswith(f"pip install {package}\n")


def test_the_s3_extra_is_named():
    code = "import sys; sys.modules['fsspec'] = None; import fairsql.cli; fairsql.cli.main()"
    arguments = [sys.executable, "-c", code, "audit", "s3://some/a.csv", *FLAGS]
    assert b"pip install 'fairsql[s3]'" in subprocess.run(arguments, capture_output=True).stderr


@pytest.mark.parametrize(
    "address", ["s3://key:s3cret@b/a.csv", "s3://key:s3/cret@b/a.csv", "s3://b/a.csv?sig=s3cret"]
)
def test_a_secret_in_an_address_is_refused_and_not_shown(server, address):
    ran = command("audit", address, *FLAGS)
    assert (ran.code, "cret" in ran.err + addresses.shown(address)) == (2, False)
    assert not server.signatures


def test_ranges_that_are_read_at_once_do_not_mix(server):
    numbers = range(60_000)
    rows = pa.table({"g": [f"g{i % 7}" for i in numbers], "y": [i % 2 for i in numbers]})
    rows = rows.append_column("p", [[int(i < 20_000) for i in numbers]])
    parquet.write_table(rows, "a.parquet", row_group_size=2_000)
    address = server.upload("a.parquet", f"{server.bucket()}/a.parquet")
    assert counts(address) == lakes.counted_in_python(rows.to_pylist())


def test_a_hash_in_a_delta_table_s_key_does_not_lead_to_another_table(server):
    bucket = server.bucket()
    lakes.delta(LIVE[:1], "other")
    lakes.delta()
    Path("lake/ml/t").rename("lake/ml/t#2")
    Path("other/ml/t").rename("lake/ml/t")
    server.upload("lake", bucket)
    assert counts(f"{bucket}/ml/t#2") == COUNTS


@pytest.mark.parametrize("source", ["address", "deltalake.DeltaTable(address)"])
def test_a_delta_file_that_is_cut_short_is_an_error_and_the_process_lives(server, source):
    lakes.delta(LIVE.set_column(0, "g", [["a b%", "a b%", "b"]]))
    for file in Path("lake/ml/t").glob("g=a*/*.parquet"):
        file.write_bytes(file.read_bytes()[:100])
    program = f"""
import os, deltalake, fairsql
os.environ["AWS_ALLOW_HTTP"], address = "true", "{server.upload("lake", server.bucket())}/ml/t"
try:
    fairsql.audit({source}, label="y", prediction="p", by="g")
except fairsql.FairsqlError as error:
    print(error)
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ran.returncode, "has 100 bytes" in ran.stdout) == (0, True), ran.stderr


def test_no_folder_above_a_file_s_own_is_listed_whole(server):
    address, listed = stored(server, "parquet"), set()
    server.denies = lambda request: listed.add(request.args.get("prefix"))
    assert counts(address) == counts(f"{address}/a.parquet") == COUNTS
    assert "ml/t/" in listed
    assert not listed & {"", "ml/"}


def test_nothing_above_a_hugging_face_repository_is_asked_for(monkeypatch):
    class Hub(type(fsspec.filesystem("memory"))):
        """As huggingface_hub's, it raises for a path that is too short to name a repository."""

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("hf://"))

        def ls(self, path, *arguments, **options):
            self.info(path)
            return super().ls(path, *arguments, **options)

        def info(self, path, **options):
            if not self._strip_protocol(path).startswith("/datasets/ana/loans"):
                raise NotImplementedError(path)
            return super().info(path, **options)

    monkeypatch.setitem(sys.modules["fsspec.registry"]._registry, "hf", Hub)
    parquet.write_table(LIVE, "a.parquet")
    fsspec.filesystem("memory").put("a.parquet", "/datasets/ana/loans/data/a.parquet")
    assert counts("hf://datasets/ana/loans/data/*.parquet") == COUNTS
    with pytest.raises(DataError, match="No file matches"):
        counts("hf://datasets/ana/loans/*.csv")
    fsspec.filesystem("memory").rm("/datasets", recursive=True)


@pytest.mark.parametrize(
    ("failure", "said"),
    [((503, "SlowDown"), "Run again later"), ((500, "InternalError"), "Run again later")],
)
def test_a_store_that_is_busy_is_not_blamed_on_the_data(server, failure, said, monkeypatch):
    address = stored(server, "parquet")
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    server.failure = failure
    ran = command("audit", address, *FLAGS)
    assert (ran.code, said in ran.err) == (3, True), ran.err


def test_a_failure_of_tls_is_not_blamed_on_the_data(server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.endpoint.replace("http:", "https:"))
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    ran = command("audit", "s3://some/a.csv", *FLAGS)
    assert (ran.code, "AWS_CA_BUNDLE" in ran.err) == (3, True), ran.err


def with_profile(monkeypatch, settings):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_CONFIG_FILE", write("config", f"[default]\n{settings}\n".encode()))


def credential_process(monkeypatch, seconds):
    """Gives a new key at each call, which lasts so long."""
    program = f"""
import datetime, json, uuid
end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds={seconds})
key = {{"AccessKeyId": uuid.uuid4().hex, "SecretAccessKey": "dummy", "SessionToken": "dummy"}}
print(json.dumps({{"Version": 1, "Expiration": end.isoformat(), **key}}))
"""
    write("login.py", program.encode())
    with_profile(monkeypatch, f"credential_process = {sys.executable} -S login.py")


def test_a_login_that_has_expired_is_not_blamed_on_the_data(server, monkeypatch):
    address = stored(server, "parquet")
    credential_process(monkeypatch, -60)
    ran = command("audit", address, *FLAGS)
    assert (ran.code, "Log in again" in ran.err) == (3, True), ran.err


def test_each_scan_of_a_delta_table_takes_the_credentials_that_are_current(server, monkeypatch):
    address, keys = stored(server, "delta", LIVE.append_column("s", [[0.1, 0.2, 0.3]])), set()
    # botocore renews a key that has under ten minutes left.
    credential_process(monkeypatch, 300)

    def note_key(request):
        if request.path.endswith(".parquet"):
            keys.add(request.headers["Authorization"].partition("/")[0])

    server.denies = note_key
    # `top` reads the rows twice.
    assert fairsql.audit(address, score="s", top=1, by="g").groups["n_selected"][0] == 1
    assert len(keys) > 1


@pytest.mark.parametrize(
    ("endpoint", "expected"),
    [
        ("https://s3.amazonaws.com", None),
        ("https://s3.us-east-1.amazonaws.com", None),
        ("https://s3-fips.us-east-1.amazonaws.com", "https://b.s3-fips.us-west-2.amazonaws.com"),
        ("https://bucket.vpce-1a.s3.us-west-2.vpce.amazonaws.com",) * 2,
    ],
)
def test_deltalake_is_handed_any_endpoint_but_the_usual_one(endpoint, expected):
    options = aws.endpoint_options(endpoint, "b", "us-west-2")
    assert options.get("aws_endpoint_url") == expected
    assert ("aws_virtual_hosted_style_request" in options) == ("fips" in endpoint)


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ("abfss://lake@account.invalid/a b#1", "abfss://lake@account.invalid/a%20b%231"),
        ("gcs://lake/t", "gs://lake/t"),
    ],
)
def test_deltalake_is_handed_an_address_that_it_can_parse(address, url):
    assert delta.as_url(address) == url
