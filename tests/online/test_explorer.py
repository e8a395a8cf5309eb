"""The explorer in Chromium, on the workspace that `packhouse demo` builds and serves."""

import json
import re
from datetime import UTC, datetime, timedelta
from threading import Event, Thread
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from werkzeug.serving import make_server

from packhouse.cli import example
from tests.serving.browser import browser, needs_chromium
from tests.serving.callers import token
from tests.support import PACKHOUSE, SUPPORT, Site, event, running

QUESTION = "can I still change the address of order 1072?"
MARKUP = "<img src=x onerror=alert(1)> &amp;"


def days_ago(days):
    return f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%d}"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explorer")
    site, printed = Site(folder / "shop"), folder / "printed.txt"
    example.unpack(site.root)
    site.configure("embedding: none\n")
    files = {path: path.read_bytes() for path in (site.root / "data").iterdir()}
    with printed.open("w") as out, running([*PACKHOUSE, "demo", "-w", site.root], stdout=out) as http:
        [url] = re.findall(r"http://\S+/explorer", printed.read_text())
        yield SimpleNamespace(site=site, http=http, url=url, files=files)


class Explorer:
    """Uses the page as a person does. Each step waits until nothing is loading, and returns the text on show."""

    def __init__(self, page, url):
        self.page, self.url, self.run = page, url, page.run

    def shown(self):
        self.page.wait(
            "!window.leaving && document.querySelector('main > *') && !document.querySelector('[aria-busy]')"
        )
        return self.run("document.body.innerText")

    def load(self, script):
        self.run(f"window.leaving = true; {script}")
        return self.shown()

    def navigate(self, script):
        self.run("addEventListener('hashchange', () => window.leaving = false, {once: true})")
        return self.load(script)

    def open(self, url=None, **state):
        self.run("window.leaving = true")
        self.page._call("Page.navigate", url="about:blank")
        self.page._call("Page.navigate", url=f"{url or self.url}#{urlencode(state)}")
        return self.shown()

    def click(self, selector, text=""):
        found = f"[...document.querySelectorAll({selector!r})].find(one => one.textContent.includes({text!r}))"
        assert self.run(f"Boolean({found})"), (selector, text)
        script = f"{found}.dispatchEvent(new MouseEvent('click', {{bubbles: true, cancelable: true}}))"
        if self.run(f"{found}.matches('a')"):
            return self.navigate(script)
        self.run(script)
        return self.shown()

    def fill(self, selector, value):
        self.run(f"""{{
            const box = document.querySelector({selector!r});
            box.value = {value!r};
            for (const name of ['input', 'change']) box.dispatchEvent(new Event(name, {{bubbles: true}}));
        }}""")

    def choose(self, selector, value):
        self.fill(selector, value)
        return self.shown()

    def submit(self, selector, value):
        self.fill(selector, value)
        self.run(f"document.querySelector({selector!r}).form.requestSubmit()")
        return self.shown()

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({selector!r})].map(one => one.textContent)")


@pytest.fixture(scope="module")
def explorer(demo, tmp_path_factory):
    with browser(demo.url, tmp_path_factory.mktemp("browser")) as page:
        yield Explorer(page, demo.url)


@pytest.fixture
def proxied(demo):
    """The app as `serve` makes it, under a path prefix. While `fault` is set, it handles the calls to /v1/."""
    app, proxy = demo.site.client.application, SimpleNamespace(fault=None, requests=[])

    def forward(environ, start_response):
        proxy.requests.append(dict(environ))
        environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix("/prefix")
        is_faulty = proxy.fault and environ["PATH_INFO"].startswith("/v1/")
        return (proxy.fault if is_faulty else app)(environ, start_response)

    server = make_server("127.0.0.1", 0, forward, threaded=True)
    serving = Thread(target=server.serve_forever, daemon=True)
    serving.start()
    proxy.url, proxy.app, proxy.stop = (
        f"http://127.0.0.1:{server.port}/prefix/",
        app,
        lambda: (server.shutdown(), serving.join()),
    )
    yield proxy
    proxy.stop()


def agent_text(demo, query, claims=SUPPORT, **options):
    body = {"query": query, "format": "text", **options}
    return demo.http.post("/v1/context", json=body, headers=demo.site.headers(**claims)).text


def test_the_demo_has_a_week_of_history_and_leaves_its_files_as_they_were(demo):
    written = datetime.fromisoformat(
        re.search(r"1068,.*?,([\d-]{10}) ", (demo.site.root / "data/orders.csv").read_text())[1]
    )
    times = [f"{written + timedelta(hours=hours):%Y-%m-%dT%H:%M}:00Z" for hours in (8, 8.25, 12, 48, 120)]
    found = [demo.site.data("Order:1068", {"as_of": time}, **SUPPORT) for time in times]
    assert [data and data["status"] for data in found] == [None, "placed", "paid", "shipped", "delivered"]
    assert demo.site.data("Shipment:SH-5068", {"as_of": times[3]}, **SUPPORT)["status"] == "in_transit"
    assert {path: path.read_bytes() for path in demo.files} == demo.files


def test_only_the_demo_offers_callers_and_only_to_this_machine(demo):
    offered = demo.http.get("/explorer/callers.json")
    assert [one["id"] for one in offered.json()] == ["support", "finance", "customer", "engineer"]
    assert offered.headers["Cache-Control"] == "no-store"
    assert demo.http.get("/explorer/callers.json", headers={"Host": "localhost.example"}).json() == []
    assert demo.site.client.get("/explorer/callers.json").json == []


@pytest.mark.parametrize("path", ["/", "/explorer/", "/explorer"])
def test_the_readers_address_leads_to_the_page_under_a_strict_policy(demo, path):
    page = demo.http.get(path, follow_redirects=True)
    assert "<title>Packhouse explorer" in page.text and page.headers["Referrer-Policy"] == "no-referrer"
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


@needs_chromium
@pytest.mark.parametrize("caller", example.CALLERS)
def test_each_callers_examples_give_a_pack(explorer, caller):
    for asked in example.CALLERS[caller][1]:
        explorer.open(**{"as": caller})
        assert "status ok" in explorer.click(".chips a", asked), asked
        assert explorer.texts(".problem") == []


@needs_chromium
def test_it_shows_exactly_the_text_that_an_agent_gets(explorer, demo):
    explorer.open()
    for question in (QUESTION, "Order:1072能改地址吗", "Order:1072?"):
        explorer.submit("[name=q]", question)
        assert explorer.texts(".pack-text") == [agent_text(demo, question)]
    explorer.submit("[name=q]", "OrderLine:1072|1")
    assert explorer.texts(".pack-text") == [demo.site.text("OrderLine:1072|1", **SUPPORT)]
    [curl] = explorer.texts("details pre")
    assert curl.endswith("/v1/packs/OrderLine/1072%7C1'")
    assert explorer.texts(".legend .dot")[0] == "facts"


@needs_chromium
def test_dropped_items_have_their_text_reason_and_score(explorer, demo):
    explorer.open(q=QUESTION, budget=300)
    dropped = explorer.texts(".dropped li")
    assert any("Burr grinder" in one and "did not fit the budget" in one for one in dropped)
    assert any(re.search(r"\w\. \(.+\)It matches too weakly · score 0\.\d", one) for one in dropped)

    explorer.open(id="Order:1072", budget=200)
    whole, kept = (demo.site.fragments("Order:1072", query, **SUPPORT) for query in (None, {"budget": 200}))
    assert explorer.texts(".dropped .text") == [one["text"] for name, one in whole.items() if name not in kept] != []
    links = "[...document.querySelectorAll('main a')].map(one => one.getAttribute('href')).join()"
    assert any(name.startswith("causes:") for name in whole) and "causes" not in explorer.run(links)
    shown = explorer.submit("[name=budget]", "")
    assert "Nothing was dropped" in shown and "trust: entered in a system" in shown
    assert "causes" not in explorer.run(links)


@needs_chromium
def test_fragments_nodes_and_cut_lists_are_links_and_back_and_reload_work(explorer):
    explorer.open(q="Order:1072", budget=2000)
    for text in explorer.texts(".fragments .text"):
        assert "status ok" in explorer.click(".fragments a", text), text
        explorer.navigate("history.back()")
    explorer.click("svg a", "Customer:C02")
    [total] = re.findall(r"of (\d+) PLACED_BY rows", explorer.submit("[name=budget]", "250"))
    explorer.click(".cut-lists a", "List every Order")
    assert len(explorer.texts("tbody tr")) == int(total) == 10
    explorer.load("location.reload()")
    assert "Order:1072" in explorer.texts("tbody a")
    explorer.navigate("history.back()")
    assert explorer.texts(".fragments .text")[0].startswith("[1] Customer:C02")

    explorer.open(q="how many orders are there?")
    explorer.click(".fragments a", "Computed")
    assert explorer.texts("tbody td") == ["72"]


@needs_chromium
def test_browse_page_and_find_by_name(explorer):
    assert "Service" not in explorer.open(view="browse")
    explorer.click("td a", "Order")
    assert len(explorer.texts("tbody tr")) == 50
    explorer.click("a", "Next page")
    assert len(explorer.texts("tbody tr")) == 22
    explorer.click(".chips a", "Customer")
    explorer.submit("[name=name]", "fern street cafe")
    assert "city=Leeds" in explorer.click("td a", "Customer:C01")


@needs_chromium
def test_build_a_query(explorer):
    explorer.open(view="query")
    explorer.fill("[name=type]", "Order")
    explorer.click("button", "Add a condition")
    explorer.fill("[name=field]", "id")
    explorer.fill("[name=value]", "1071, 1072")
    explorer.fill("[name=op]", "in")
    explorer.click("button", "Add a measure")
    explorer.fill("[name=aggregate]", "sum")
    explorer.fill("[name=of]", "total")
    explorer.submit("[name=group_by]", "PLACED_BY.id")
    assert explorer.texts("tbody td") == ["Customer:C02", "656.5"]
    assert "A replay of the query request" in explorer.click("section a", "trace")
    explorer.navigate("history.back()")
    assert "The query is not valid JSON" in explorer.submit("[name=json]", "{")
    assert "There is no type 'Nope'" in explorer.submit("[name=json]", json.dumps({"type": "Nope"}))


@needs_chromium
def test_each_result_says_whose_view_it_is_and_of_what_time(explorer):
    explorer.open(id="Order:1072", beside="customer")
    assert explorer.texts(".whose h2") == ["Seen by support (roles=support)", "Seen by customer (customer_id=C02)"]
    ours, theirs = explorer.texts("section")
    assert ("900101" in ours, "900101" in theirs, "Differs in the other pack" in ours) == (False, True, True)
    explorer.choose("#beside", "")
    shown = explorer.choose("#as", "engineer")
    assert "This caller sees no Order:1072" in shown and "total=575" not in shown

    explorer.open()
    explorer.fill("[name=q]", "Order:1061")
    explorer.choose("#as_of", days_ago(3))
    assert f"As of {days_ago(3)}T00:00:00Z" in explorer.click("button", "Ask")


@needs_chromium
def test_an_agents_trace_opens_for_its_own_caller(explorer, demo):
    got = demo.site.get("Order:1071", {"format": "text", "budget": 300}, **SUPPORT)
    explorer.open(view="trace")
    explorer.submit("[name=trace]", got.headers["Packhouse-Trace"])
    assert explorer.texts(".pack-text") == [got.text]
    assert "only for the caller who got it" in explorer.choose("#as", "finance")


@needs_chromium
@pytest.mark.parametrize(
    ("state", "sentence"),
    [
        ({"q": "how do I bake bread"}, "Nothing that this caller can see answers the question"),
        ({"q": "Order:1001", "as_of": "2020-01-01"}, "2020-01-01 is before the history"),
        ({"q": QUESTION, "as_of": "2020-01-01"}, "2020-01-01 is before the history"),
        ({"view": "browse", "type": "Order", "as_of": "2020-01-01"}, "2020-01-01 is before the history"),
        ({"q": "Order:1072", "as_of": days_ago(5)}, "It may not have existed yet"),
        ({"q": "Order:1072", "as_of": "soon"}, "as_of must be a date"),
    ],
)
def test_an_empty_result_is_explained(explorer, state, sentence):
    assert sentence in explorer.open(**state)


@needs_chromium
def test_data_stays_text_and_fits_a_phone(explorer, demo):
    assert demo.site.send(event("markup", "Customer:C07", datetime.now(UTC).isoformat(), set={"city": MARKUP})) == [
        "applied"
    ]
    explorer.page._call("Emulation.setDeviceMetricsOverride", width=390, height=800, deviceScaleFactor=1, mobile=False)
    try:
        for state in ({"id": "Customer:C07"}, {"view": "query", "query": '{"type": "Customer"}'}, {"id": MARKUP}):
            assert "onerror=alert(1)> &amp;" in explorer.open(**state)
            assert explorer.run("[document.images.length, document.documentElement.scrollWidth <= 390]") == [0, True]
    finally:
        explorer.page._call("Emulation.clearDeviceMetricsOverride")


@needs_chromium
def test_a_pasted_token_is_kept_nowhere(explorer, demo, proxied):
    secret = token(demo.site)
    assert "To start, paste a token" in explorer.open(proxied.url, q="Order:1072")
    assert "That is not a token" in explorer.submit("#token", "令牌")
    shown = explorer.submit("#token", f"Authorization: Bearer {secret}")
    assert "Took the token out of the pasted text" in shown and "total=575" in shown
    shown = explorer.submit("[name=q]", f"Bearer {secret[:-4]}")
    assert "The token is not valid here" in shown and "total=575" not in shown

    sent = [value for one in proxied.requests for name, value in one.items() if name != "HTTP_AUTHORIZATION"]
    stored = explorer.run("[localStorage.length, sessionStorage.length, document.cookie, history.state]")
    assert "eyJ" not in f"{explorer.page._call('Page.getNavigationHistory')['entries']} {sent}"
    assert stored == [0, 0, "", None] and not any("HTTP_REFERER" in one for one in proxied.requests)
    shown = explorer.load("location.reload()")
    assert "paste that caller's token" in shown and re.search(r"caller 2: \S", shown)
    assert "total=575" in explorer.submit("#token", secret)
    assert re.match(r"caller 2: .*roles=.*support", explorer.run("document.querySelector('#as').value"))
    personal = token(demo.site, customer_id="C02")
    assert "customer_id=C02" in explorer.submit("#token", personal) and "C02" not in explorer.run("location.hash")


@needs_chromium
def test_a_slow_proxied_or_stopped_reader_gets_a_plain_sentence(explorer, demo, proxied):
    explorer.open(proxied.url, q="Order:1072")
    explorer.submit("#token", token(demo.site))

    def answer(status, *headers):
        return lambda _, start: (start(status, [("Content-Type", "text/html"), *headers]), [b"<h1>Proxy</h1>"])[1]

    faults = {
        "A proxy answered in the reader's place, with status 502": answer("502 Bad Gateway"),
        "A proxy answered in the reader's place, with status 200": answer("200 OK"),
        "A proxy redirected the call": answer("302 Found", ("Location", "/sign-in")),
        "removing the Authorization": lambda environ, start: proxied.app(environ | {"HTTP_AUTHORIZATION": ""}, start),
    }
    for sentence, fault in faults.items():
        proxied.fault = fault
        assert sentence in explorer.click("button", "Ask")

    released = Event()
    proxied.fault = lambda environ, start: released.wait(120) and proxied.app(environ, start)
    explorer.run("document.forms.ask.requestSubmit()")
    explorer.page.wait("document.body.innerText.includes('The reader is slow to answer')")
    released.set()
    assert "total=575" in explorer.shown()

    proxied.stop()
    assert "cannot be reached" in explorer.click("button", "Ask")
