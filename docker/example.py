"""Put the example shop in an empty workspace, on the services. A workspace that is there stays as it is."""

from pathlib import Path

from packhouse.cli import example

config = Path("packhouse.yml")
if not config.exists():
    example.unpack(Path())
    with config.open("a", encoding="utf-8") as file:
        file.write(Path(__file__).with_name("services.yml").read_text(encoding="utf-8"))
