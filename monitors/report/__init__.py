"""Results for people and programs: the pages, live or in one file, and the JSON API."""
