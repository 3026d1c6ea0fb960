"""The report on the segments of a table, or the clusters of an array."""

from pathlib import Path

from kentroid.report.page import Page

PAGE = Page(Path(__file__).with_name("page.html"))
