"""Sign photos with Content Credentials, under an authority made up for the test."""

import io
from datetime import UTC, datetime, timedelta

import c2pa
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import AuthorityInformationAccessOID, ExtendedKeyUsageOID, NameOID

from phylostream.imaging.credentials import OFFLINE

SOURCE_TYPES = "http://cv.iptc.org/newscodes/digitalsourcetype/"


class Authority:
    """`ocsp` is where its certificates say that their revocation can be checked."""

    def __init__(self, ocsp=None):
        self._key, root_key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
        self.pem = _certificate("Example Root", root_key, root_key, None)
        self._chain = _certificate("Example Agency", self._key, root_key, ocsp) + self.pem

    def sign(self, jpeg, source_type="digitalCapture", ingredients=None, remote_url=None):
        action = {"action": "c2pa.created", "digitalSourceType": SOURCE_TYPES + source_type}
        manifest = {
            "claim_generator_info": [{"name": "Example Camera"}],
            "assertions": [{"label": "c2pa.actions", "data": {"actions": [action]}}],
        }
        context = c2pa.Context.from_dict(OFFLINE | {"builder": {"thumbnail": {"enabled": False}}})
        signer = c2pa.Signer.from_callback(
            lambda data: self._key.sign(data, ec.ECDSA(hashes.SHA256())), c2pa.C2paSigningAlg.ES256, self._chain
        )
        with c2pa.Builder(manifest, context=context) as builder:
            for title, data in (ingredients or {}).items():
                builder.add_ingredient({"title": title, "relationship": "componentOf"}, "image/jpeg", io.BytesIO(data))
            if remote_url:
                builder.set_remote_url(remote_url)
                builder.set_no_embed()
            builder.sign(signer, "image/jpeg", io.BytesIO(jpeg), signed := io.BytesIO())
        return signed.getvalue()


def _certificate(name, key, root_key, ocsp):
    def named(text):
        return x509.Name([x509.NameAttribute(kind, text) for kind in (NameOID.ORGANIZATION_NAME, NameOID.COMMON_NAME)])

    is_root, now = key is root_key, datetime.now(UTC)
    builder = x509.CertificateBuilder(named("Example Root"), named(name), key.public_key(), x509.random_serial_number())
    builder = builder.not_valid_before(now - timedelta(days=1)).not_valid_after(now + timedelta(days=1))
    extensions = [
        (x509.BasicConstraints(is_root, None), True),
        (x509.KeyUsage(not is_root, False, False, False, False, is_root, is_root, False, False), True),
        (x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False),
        (x509.AuthorityKeyIdentifier.from_issuer_public_key(root_key.public_key()), False),
    ]
    if not is_root:
        extensions.append((x509.ExtendedKeyUsage([ExtendedKeyUsageOID.EMAIL_PROTECTION]), False))
    if ocsp:
        access = x509.AccessDescription(AuthorityInformationAccessOID.OCSP, x509.UniformResourceIdentifier(ocsp))
        extensions.append((x509.AuthorityInformationAccess([access]), False))
    for extension, critical in extensions:
        builder = builder.add_extension(extension, critical)
    return builder.sign(root_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()
