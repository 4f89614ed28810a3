"""`python -m phylostream_services` is the `phylostream` command."""

from phylostream_services.cli import main

main()
