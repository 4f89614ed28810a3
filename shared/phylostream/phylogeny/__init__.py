"""Who derived from whom within one group of copies. `lineage.Lineage` is the way in."""
