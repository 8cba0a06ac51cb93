import pytest
import responses

from relbot.errors import RemoteError
from relbot.upstream import wheel_metadata

WHEEL = "http://127.0.0.1:9/torchvision-0.21.0-py3-none-any.whl"


@responses.activate
@pytest.mark.parametrize(
    ("status", "words"), [(403, "the server answered 403"), (206, "no readable METADATA")]
)
def test_a_server_that_fails_halfway_is_told_from_a_damaged_wheel(status, words):
    responses.get(f"{WHEEL}.metadata", status=404)
    responses.get(WHEEL, status=206, headers={"Content-Range": "bytes 0-0/22"}, body=b"x")
    responses.get(WHEEL, status=status, body=b"x" * 22)
    with pytest.raises(RemoteError, match=words):
        wheel_metadata.requirements(WHEEL)
