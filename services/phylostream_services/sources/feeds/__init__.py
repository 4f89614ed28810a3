"""RSS and Atom feeds, news sitemaps, and the lists and sites that lead to them."""
