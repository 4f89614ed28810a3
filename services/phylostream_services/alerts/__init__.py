"""Tell a person or a program of what happens: noticing it, wording it, and delivering it."""
