"""Documents as publishers serve them."""


def rss(*items, channel=""):
    spaces = 'xmlns:media="http://search.yahoo.com/mrss/" xmlns:content="http://purl.org/rss/1.0/modules/content/"'
    spaces += ' xmlns:feedburner="http://rssnamespace.org/feedburner/ext/1.0"'
    body = "".join(f"<item>{item}</item>" for item in items)
    return f'<rss version="2.0" {spaces}><channel><title>News</title>{channel}{body}</channel></rss>'.encode()


def page(head="", body=""):
    return f"<!doctype html><html><head>{head}</head><body>{body}</body></html>".encode()


def lead(url):
    return f'<meta property="og:image" content="{url}">'
