"""From a web page, or a feed's entry, to the photos that it shows."""
