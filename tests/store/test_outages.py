"""Stores that fail for a while, and file systems without locks."""

import errno
import itertools

import fsspec
import pytest
from botocore.exceptions import EndpointConnectionError, NoCredentialsError
from local_cloud import s3_server

import jaxbandit as jb
from jaxbandit.results import storage
from tests.store.studies import assert_same, study


@pytest.fixture(scope="module")
def bucket():
    with s3_server() as url:
        yield url


def fail_calls(monkeypatch, error, is_down):
    client = type(fsspec.filesystem("s3"))
    call = client._call_s3

    async def failing(*arguments, **options):
        if is_down():
            raise error
        return await call(*arguments, **options)

    monkeypatch.setattr(client, "_call_s3", failing)
    monkeypatch.setattr(storage, "RETRY_SECONDS", 0.001)


@pytest.mark.parametrize("error", [EndpointConnectionError(endpoint_url="x"), OSError(errno.EBUSY, "503")])
def test_an_outage_at_any_step_is_waited_out(error, bucket, monkeypatch):
    calls, out = itertools.count(), f"{bucket}/{type(error).__name__}"
    fail_calls(monkeypatch, error, lambda: next(calls) % 5 < 2)
    with pytest.warns(UserWarning, match="Trying again"):
        assert_same(study(out=out), study())
    with pytest.warns(UserWarning, match="Trying again"):
        assert_same(jb.load(out), study())


@pytest.mark.parametrize("error", [PermissionError("Access Denied"), NoCredentialsError()])
def test_a_refusal_is_not_waited_for(error, bucket, monkeypatch, recwarn):
    fail_calls(monkeypatch, error, lambda: True)
    with pytest.raises(OSError, match=str(error)):
        study(out=f"{bucket}/refused")
    assert not [warning for warning in recwarn if "Trying again" in str(warning.message)]


@pytest.mark.filterwarnings("ignore:.*Trying again")
def test_a_long_outage_is_not_taken_for_a_missing_file(bucket, monkeypatch):
    fail_calls(monkeypatch, EndpointConnectionError(endpoint_url="x"), lambda: True)
    monkeypatch.setattr(storage, "OUTAGE_SECONDS", 0.01)
    with pytest.raises(OSError, match=r"cannot read .* Could not connect"):
        jb.load(f"{bucket}/result.nc")


def test_a_result_is_read_without_a_lock(tmp_path):
    fcntl = pytest.importorskip("fcntl")
    study().save(path := tmp_path / "result.nc")
    with path.open() as file:
        fcntl.flock(
            file, fcntl.LOCK_EX
        )  # HDF5's own call would now fail, as it does where there are no locks
        assert_same(jb.load(path), study())
