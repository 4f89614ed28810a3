"""Keep stored Content Credentials validated against the trust list that is now set."""

import asyncio

from phylostream.curation import faults
from phylostream.errors import UnreadableImageError
from phylostream.imaging.credentials import read_credentials
from phylostream.store import stored_credentials
from phylostream.store.rows import digest
from phylostream_services.runtime.resources import Resources

POLL = 1.0  # seconds for which a new file may read as untrusted
BATCH = 50


async def apply_trust_list(shared: Resources) -> None:
    trust_list = shared.trust_list
    trust_digest = digest(trust_list) if trust_list else ""
    while True:
        for image_id in await shared.read(stored_credentials.validated_otherwise, trust_digest, BATCH):
            try:
                data = await asyncio.to_thread(faults.read_for_pixels, shared.store, image_id)
            except UnreadableImageError:  # it has been reported, and is passed over until it is repaired
                continue
            found = await asyncio.to_thread(read_credentials, data, trust_list)
            await shared.write(stored_credentials.save, image_id, found, trust_digest)
        await asyncio.sleep(POLL)
