"""Reading the report as the last command left it."""

import base64
import csv
import io

from bs4 import BeautifulSoup


def written(site):
    return BeautifulSoup((site.state.reports / "index.html").read_text(), "lxml")


def words(soup, name):
    return " ".join(soup.find(id=name).get_text(" ").split())


def table(soup, name):
    rows = [[" ".join(cell.get_text().split()) for cell in row.select("td")] for row in soup.select(f"#{name} tr")]
    return [row for row in rows if row]


def download(link):
    return base64.b64decode(link["href"].partition(",")[2]).decode("utf-8-sig")


def failing_keys(soup):
    return list(csv.DictReader(io.StringIO(download(soup.find(id="export")))))


def data_docs(soup):
    """By file name, the text of each page that the report offers."""
    pages = {link["download"]: BeautifulSoup(download(link), "lxml") for link in soup.select("#data-docs a")}
    return {name: " ".join(page.body.get_text(" ").split()) for name, page in pages.items()}
