"""Where two aligned copies differ, once filters are allowed for. Both the evidence and the edits are built on it."""
