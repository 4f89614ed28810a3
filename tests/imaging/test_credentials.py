import contextlib
import io
import random

import c2pa
import pytest

from phylostream.errors import PhylostreamError
from phylostream.imaging.credentials import OFFLINE, read_credentials
from tests.photos import encode, photo
from tests.signing import Authority
from tests.website import Website

JPEG = encode(photo(0).resize((128, 128)))


def read_with(settings, data):
    with contextlib.suppress(c2pa.C2paError):
        c2pa.Reader("image/jpeg", io.BytesIO(data), context=c2pa.Context.from_dict(settings)).close()


@pytest.mark.parametrize("switch", ["remote_manifest_fetch", "ocsp_fetch"])
def test_an_address_in_a_file_is_never_contacted_although_the_library_would(switch):
    with Website() as site:
        if switch == "ocsp_fetch":
            data, state = Authority(ocsp=f"{site.url}/ocsp").sign(JPEG), "untrusted"
        else:
            data, state = Authority().sign(JPEG, remote_url=f"{site.url}/manifest"), "remote"
        assert read_credentials(data).state == state
        read_with(OFFLINE | {"verify": {switch: True}}, data)  # the empty list of hosts is enough alone
        assert not site.requests
        read_with({"verify": {switch: True}}, data)
        assert site.requests


def test_intact_credentials_are_valid_only_if_their_authority_is_trusted():
    authority = Authority()
    data = authority.sign(JPEG, ingredients={"sky.jpg": JPEG})
    states = [read_credentials(data, trusted).state for trusted in (authority.pem, Authority().pem, None)]
    assert states == ["valid", "untrusted", "untrusted"]
    found = read_credentials(data)
    assert (found.signer, found.generator, found.ingredients) == ("Example Agency", "Example Camera", ["sky.jpg"])
    assert not found.declares_ai


def test_a_change_to_the_pixels_or_to_a_statement_is_tampering():
    authority = Authority()
    data = authority.sign(JPEG)
    for changed in (
        data[:-20] + bytes([data[-20] ^ 1]) + data[-19:],
        data.replace(b"Example Camera", b"Another Camera"),
    ):
        assert read_credentials(changed, authority.pem).state == "tampered"


def test_ai_generation_is_declared_by_the_file_or_by_an_ingredient():
    authority = Authority()
    generated = authority.sign(JPEG, "trainedAlgorithmicMedia")
    assert read_credentials(generated).declares_ai
    assert read_credentials(authority.sign(JPEG, "composite", {"sky.jpg": generated})).declares_ai


def test_a_file_without_credentials_has_none_even_if_it_mentions_them():
    assert read_credentials(JPEG) is None
    assert read_credentials(encode(photo(0), comment=b"jumd c2pa")) is None


def test_damage_to_the_credentials_never_raises_or_changes_what_they_validly_say():
    authority, rng = Authority(), random.Random(0)
    data = authority.sign(JPEG)
    intact = read_credentials(data, authority.pem)
    for _ in range(150):
        damaged = bytearray(data)
        damaged[rng.randrange(3000)] ^= 1 << rng.randrange(8)
        found = read_credentials(bytes(damaged), authority.pem)
        assert found is None or found.state != "valid" or found == intact


def test_a_trust_list_that_is_no_certificates_is_refused():
    with pytest.raises(PhylostreamError, match="trust list"):
        read_credentials(Authority().sign(JPEG), "not a certificate!")
