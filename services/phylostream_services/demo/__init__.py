"""Made-up news: sample photos that are copied, edited and captioned as they pass between outlets."""
