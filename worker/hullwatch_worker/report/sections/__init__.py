"""One module a section of the report. Each has `section(pair)`, listed in `document.SECTIONS`."""
