import struct

import pytest
from PIL import ExifTags, Image, PngImagePlugin

from phylostream.imaging.claims import claims
from tests.photos import encode

IMAGE = Image.new("RGB", (32, 32))
XMP = """<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description
 xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:ps="http://ns.adobe.com/photoshop/1.0/"
 xmlns:ext="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" xmlns:mm="http://ns.adobe.com/xap/1.0/mm/"
 ps:Credit="Agência Exemplo" ps:DateCreated="2020-01-02T03:04:05">
<dc:creator><rdf:Seq><rdf:li>Picture desk</rdf:li><rdf:li>Staff</rdf:li></rdf:Seq></dc:creator>
<dc:description><rdf:Alt><rdf:li xml:lang="x-default">A flood</rdf:li>
<rdf:li>Une crue</rdf:li></rdf:Alt></dc:description>
<ext:DigitalSourceType rdf:resource="http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"/>
<mm:Pantry><rdf:Bag><rdf:li><rdf:Description ps:Credit="Of an ingredient"/></rdf:li></rdf:Bag></mm:Pantry>
</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>"""


def with_iptc(fields):
    record = b"".join(b"\x1c\x02" + struct.pack(">BH", number, len(value)) + value for number, value in fields.items())
    segment = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">I", len(record)) + record
    return b"\xff\xd8\xff\xed" + struct.pack(">H", len(segment) + 2) + segment + encode(IMAGE)[2:]


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "PNG"])
def test_xmp_is_read_without_that_of_ingredients(format):
    (text := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", XMP)
    assert claims(encode(IMAGE, format, xmp=XMP.encode(), pnginfo=text)) == {
        "date": "2020-01-02 03:04:05",
        "author": "Picture desk, Staff",
        "credit": "Agência Exemplo",
        "caption": "A flood",
        "source_type": "trainedAlgorithmicMedia",
    }


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize("text", ["Agência São João", "© AP", "é", "Überflutung der Straße", "£½"])
def test_iptc_reads_the_same_in_either_encoding(text, encoding):
    assert claims(with_iptc({110: text.encode(encoding)})) == {"credit": text}


@pytest.mark.parametrize(("make", "model"), [("NIKON CORPORATION", "NIKON D5"), ("NIKON", "D5")])
def test_exif_gives_the_camera_software_and_caption(make, model):
    exif, tag = Image.Exif(), ExifTags.Base
    exif.update({tag.Make: make, tag.Model: model, tag.Software: "Editor 2", tag.ImageDescription: "洪水".encode()})
    assert claims(encode(IMAGE, exif=exif)) == {"caption": "洪水", "camera": "NIKON D5", "software": "Editor 2"}


def test_xmp_opens_no_other_file_and_damage_to_it_loses_nothing_else(tmp_path):
    (tmp_path / "note").write_text("private")
    declared = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{(tmp_path / "note").as_uri()}">]>' + XMP.replace("A flood", "&e;")
    assert "private" not in str(claims(encode(IMAGE, xmp=declared.encode())))
    (exif := Image.Exif())[ExifTags.Base.Artist] = "Staff"
    assert claims(encode(IMAGE, xmp=b"<<<\xff", exif=exif)) == {"author": "Staff"}
