"""Tell from their addresses which files are sizes of one photo, and which are no photos at all."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urldefrag, urljoin, urlsplit

SMALLEST_SIDE = 64  # pixels; anything smaller is a beacon, an emoji or a button
MAX_URL = 4000  # characters
MAX_RENDITIONS = 300  # looked at in one page or entry
# A file name this long, with this many digits, names one photo, whichever folder and host serve its crops.
UNIQUE_NAME, UNIQUE_DIGITS = 24, 8

_IMAGE_FILE = re.compile(r"\.(jpe?g|png|webp|gif|avif|heic|tiff?|bmp)$", re.IGNORECASE)
_OTHER_FILE = re.compile(r"\.(svg|ico|mp[34]|m4[av]|mov|webm|ogg|wav|m3u8|pdf)$", re.IGNORECASE)
# How publishing systems write a size into a path. The first group that matches is the width.
_SIZE_IN_PATH = re.compile(
    r"[-_](\d{2,4})x\d{0,4}(?=\.\w+$)|(?:-scaled|@\dx)(?=\.\w+$)"  # WordPress, Shopify
    r"|/[sw](\d{2,4})(?:-[\w-]+)?(?=/[^/]+$)|=[sw](\d{2,4})(?:-[\w-]+)?$"  # Blogger
    r"|/(\d{2,4})x\d{1,4}(?=/)|/(?:[a-z]{1,2}_[\w.:]+,)*w_(\d+)(?:,[^/]+)?(?=/)"  # Thumbor, Cloudinary
    r"|/styles/[\w-]+/public(?=/)"  # Drupal
)
_FLICKR_SIZE = re.compile(r"(/\d+_[0-9a-f]+)_([a-z])(?=\.\w+$)")
_FLICKR_WIDTHS = {"t": 100, "q": 150, "m": 240, "n": 320, "w": 400, "z": 640, "c": 800, "b": 1024, "h": 1600}
_WIDTH_PARAMETERS = ("w", "width", "resize", "fit", "imwidth")
_SIZE_PARAMETER = re.compile(r"w|h|width|height|imwidth|size|q|quality|resize|fit|crop|dpr|auto|fm|format|strip|ssl")
_SIGNATURE_PARAMETER = re.compile(r"s|sig|signature|token|auth|itok|expires|policy|key-pair-id|x-amz-.*|utm_.*")
_NAMING_PARAMETER = re.compile(r".*id|file|name|path|src|url|uri|image|img|photo|n|p")

# Whole folders, host labels and file names only: "avatar-premiere.jpg" and "google-pixel.jpg" are news.
_FURNITURE_PLACE = re.compile(
    r"(?:^|[./])(?:(?:gr)?avatars?|icons?|emojis?|smilies|buttons|badges|logos?|profile_images|authors|~ff|~r"
    r"|pixel|beacons?|doubleclick|feedsportal|addtoany|addthis|sharethis)[./]"
)
_FURNITURE_WORD = re.compile(
    r"(?:gr)?avatar|(?:fav)?icon|logo|button|btn|badge|spacer|blank|beacon|tracking|tracker|placeholder|share|pixel"
)
_BRANDING_WORD = re.compile(r".*logo|placeholder|loader|preload|qrcode")  # telling even beside a name
_FILLER_WORD = re.compile(
    r"[a-z]{1,2}|default|site|social|author|user|og|img|small|large|white|black|dark|light|main|header|footer|rss|on|this"
    r"|facebook|twitter|linkedin|whatsapp|reddit|pinterest|email|apple|touch|px"
)


@dataclass(frozen=True)
class Rendition:
    """One address of a photo."""

    url: str
    width: int | None = None  # of the file, if its publisher or its address says
    caption: str = ""
    family: str = ""  # shared by the renditions that the markup gives as alternatives
    is_thumbnail: bool = False


@dataclass(frozen=True)
class Photo:
    """A picture that a page or an entry shows."""

    renditions: tuple[Rendition, ...]  # those of unknown width first, as the full file usually is; then the widest

    @property
    def url(self) -> str:
        return self.renditions[0].url

    @property
    def caption(self) -> str:
        return next((rendition.caption for rendition in self.renditions if rendition.caption), "")

    @property
    def keys(self) -> set[str]:
        return {photo_key(rendition.url) for rendition in self.renditions}


def absolute(base: str, written: str) -> str | None:
    """An http(s) URL without its fragment, or None if what is written gives none."""
    try:
        url = urldefrag(urljoin(base, written.strip())).url
        parts = urlsplit(url)
    except ValueError:
        return None
    usable = written.strip() and parts.scheme in ("http", "https") and parts.hostname and len(url) <= MAX_URL
    return url if usable else None


def outlet_of(url: str) -> str:
    return (urlsplit(url).hostname or "").removeprefix("www.")


def is_image_file(url: str) -> bool:
    return bool(_IMAGE_FILE.search(urlsplit(url).path))


def number(text: object) -> int | None:
    """A stated size, unless it is missing, zero or a percentage."""
    match = re.fullmatch(r"\s*(\d{1,6})(?:\.\d+)?(?:px)?\s*", str(text), re.ASCII)
    return (int(match[1]) or None) if match else None


def is_tiny(*sides: object) -> bool:
    return any((number(side) or SMALLEST_SIDE) < SMALLEST_SIDE for side in sides)


def photo_key(url: str) -> str:
    """What the addresses of one photo share, whatever their scheme, size and signature."""
    parts = urlsplit(_resized_original(url))
    path = _FLICKR_SIZE.sub(r"\1", _SIZE_IN_PATH.sub("", parts.path))
    parameters = [(name.lower(), value) for name, value in parse_qsl(parts.query, keep_blank_values=True)]
    if _IMAGE_FILE.search(path):  # the file is named, so the rest says how to serve it
        naming = [pair for pair in parameters if _NAMING_PARAMETER.fullmatch(pair[0])]
    else:
        serving = (_SIZE_PARAMETER, _SIGNATURE_PARAMETER)
        naming = [pair for pair in parameters if not any(kind.fullmatch(pair[0]) for kind in serving)]
    place = re.sub(r"^(www\.|i\d\.wp\.com/)", "", parts.netloc.lower() + unquote(path))
    place = re.sub(r"(\.\w+)\.(webp|avif)$", r"\1", place)
    name = place.rpartition("/")[2]
    if _IMAGE_FILE.search(name) and len(name) >= UNIQUE_NAME and len(re.findall(r"\d", name)) >= UNIQUE_DIGITS:
        place = name
    return "&".join([place, *sorted(map("=".join, naming))])


def gather_photos(renditions: Iterable[Rendition], branding: Iterable[str] = ()) -> list[Photo]:
    """The photos, in the order in which each first appears, without furniture or the site's own `branding`."""
    unwanted = set(map(photo_key, branding))
    photos: list[tuple[set[str], list[Rendition]]] = []
    for _, rendition in zip(range(MAX_RENDITIONS), renditions, strict=False):
        if (key := photo_key(rendition.url)) in unwanted or _is_furniture(rendition.url):
            continue
        names = {key, rendition.family} - {""}
        first, *others = [photo for photo in photos if photo[0] & names] or [(set(), [])]
        if not first[1]:
            photos.append(first)
        for other in others:
            photos.remove(other)
            first[0].update(other[0])
            first[1].extend(other[1])
        first[0].update(names)
        first[1].append(rendition)
    return [Photo(_largest_first(members)) for _, members in photos]


def _largest_first(renditions: list[Rendition]) -> tuple[Rendition, ...]:
    by_url: dict[str, Rendition] = {}
    for new in renditions:
        old = by_url.get(new.url, new)
        width = _width_in(new.url) or old.width or new.width
        by_url[new.url] = Rendition(new.url, width, old.caption or new.caption, "", old.is_thumbnail & new.is_thumbnail)

    def smallness(rendition: Rendition) -> tuple[float, bool]:
        width = rendition.width or (0 if rendition.is_thumbnail else float("inf"))
        return -width, rendition.url.startswith("http:")

    return tuple(sorted(by_url.values(), key=smallness))


def _width_in(url: str) -> int | None:
    parts = urlsplit(url)
    stated = [value.split(",")[0] for name, value in parse_qsl(parts.query) if name.lower() in _WIDTH_PARAMETERS]
    stated += [width for match in _SIZE_IN_PATH.finditer(parts.path) for width in match.groups()]
    flickr = _FLICKR_SIZE.search(parts.path)
    return next(filter(None, map(number, stated)), _FLICKR_WIDTHS.get(flickr[2]) if flickr else None)


def _resized_original(url: str) -> str:
    """The address that a resizing service was given, or else the URL itself."""
    parts = urlsplit(url)
    for place in [*(value for _, value in parse_qsl(parts.query)), unquote(parts.path)]:
        inner = re.search(r"https?://.+|^/.+" if place != unquote(parts.path) else r"https?://.+", place)
        if inner and (original := absolute(url, inner[0])) and is_image_file(original):
            return original
    return url


def _is_furniture(url: str) -> bool:
    parts = urlsplit(url.lower())
    folder, _, name = parts.path.rpartition("/")
    subdomains = "".join(f"{label}." for label in (parts.hostname or "").split(".")[:-1])
    words = re.findall(r"[^\W\d_]+", name.rsplit(".", 1)[0])
    telling = [word for word in words if not _FILLER_WORD.fullmatch(word)]
    return bool(
        _OTHER_FILE.search(name)
        or _FURNITURE_PLACE.search(f"{subdomains}{folder}/")
        or (telling and all(map(_FURNITURE_WORD.fullmatch, telling)))
        or (len(telling) <= 2 and any(map(_BRANDING_WORD.fullmatch, telling)))
    )
