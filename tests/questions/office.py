"""A small workspace with names, terms, archives and versions, and the calls that the tests make to it."""

from tests.support import Site

BUILT = "2024-05-01T00:00:00Z"
CONFIG = """
    access: {default: {any: ["roles:staff"]}}
    embedding: none
    packs: {steps: 2}
    sources:
      people: {path: people.csv}
      tickets: {path: tickets.csv}
      steps: {path: steps.csv}
      words: {path: words.csv}
    entities:
      Person:
        source: people
        key: id
        label: "{name}"
        aliases: ["{nick}", "{codename}"]
        access: {any: ["team:{team}"]}
        restricted: {codename: {any: ["roles:hr"]}}
      Ticket: {source: tickets, key: id, restricted: {secret: {any: ["roles:hr"]}}}
    relations:
      - {type: RAISED_BY, source: tickets, from: {Ticket: id}, to: {Person: person}}
    events:
      log: {source: steps, entity: {Ticket: ticket}, activity: step, time: at}
    documents:
      rules: {path: rules, trust: reviewed}
      wiki: {path: wiki, trust: extracted}
      news: {path: news, decay_per_hour: 0.01}
      board: {path: board, access: {any: ["roles:board"]}}
      old: {path: old, archive: true}
      terms_of_use: {path: dated, dated: true}
    terms:
      IT: The team that looks after laptops.
      garden leave: {definition: Paid absence during a notice period., access: {any: ["roles:hr"]}}
      clawback: Taking a bonus back.
    glossaries:
      jargon: {source: words, term: word, definition: meaning, aliases: also, access: {any: ["roles:{role}"]}}
    intents:
      history: {phrases: [used to, 以前], archive: true}
      howto: {phrases: [walk me through], tags: [procedure], keyword_weight: 1}
    policies:
      - {name: reply_hours, value: 4, effective_from: 2024-01-01, constrains: Ticket}
    search: {synonyms: [[ticket, 工单]]}
"""
FILLER = (
    "The company has long taken pride in the way that its people travel. Journeys bring teams together across offices. "
    "Many colleagues enjoy the views from the train on the northern line. The travel desk sits on the second floor. "
)
LOCKERS = (
    "Lockers on the ground floor are emptied by the cleaning crew every {} days and the contents go to the front desk."
)
FILES = {
    "people.csv": """
        id,name,nick,codename,team
        P1,Ada Quill,Quilly,Nightjar,red
        P2,Sam Okoro,,Falcon,red
        P3,Sam Okoro,,Osprey,red
        P4,Sam Okoro,,Heron,blue
        P5,Ada Quill Senior,,Crane,blue
        P6,王小明,,Stork,red
    """,
    "tickets.csv": """
        id,person,note,secret
        7,P1,Needs an RMA from IT. See the Parking guide and ask 王小明.,clawback for Sam Okoro
        2024,P2,it is fine,
        4711,P2,On garden leave,Ada Quill
    """,
    "steps.csv": "ticket,step,at\n" + "".join(f"7,step{day},2024-04-{day:02} 10:00\n" for day in range(1, 21)),
    "words.csv": """
        word,meaning,also,role
        RMA,A number that a supplier issues before goods go back.,"return authorisation; 退货授权",staff
        poison pill,A defence against a takeover.,,board
    """,
    "rules/travel.md": f"""
        # Travel

        ## Flights

        Staff must book flights 14 days ahead. {FILLER * 2}This does not apply to emergencies.

        ## Hotels

        A hotel may cost up to 150 euros a night. {FILLER * 2}

        ## How to book a taxi

        Click the taxi button. Drivers should read the Parking guide, or ask Ada Quill.
    """,
    "rules/parking.md": "# Parking guide\n\nBays by the gate are kept for visitors.",
    "rules/lockers.md": "# Storage\n\n" + LOCKERS.format(30),
    "wiki/a.md": "# Storage\n\n" + LOCKERS.format(30),
    "wiki/b.md": "# Storage\n\n" + LOCKERS.format(60),
    "news/a.md": "---\neffective_from: 2020-01-01\n---\n# Canteen\n\nThe canteen serves soup.",
    "news/b.md": "---\neffective_from: 2024-04-30\n---\n# Canteen\n\nThe canteen serves stew.",
    "board/merger.md": "# Merger\n\nThe merger with Zenith closes in June.",
    "old/fax.md": "# Fax\n\nExpense claims used to go by fax machine.",
    "dated/gym_2022-01-01.md": "# Gym\n\nThe gym closes at eight.",
    "dated/gym_2024-01-01.md": "# Gym\n\nThe gym closes at ten.",
}
STAFF = {"roles": "staff", "team": "red"}
CLAIMS = ["--claim", "roles=staff", "--claim", "team=red"]


class Office(Site):
    def post(self, query, claims=STAFF, **more):
        return self.client.post("/v1/context", json={"query": query, **more}, headers=self.headers(**claims))

    def ask(self, query, claims=STAFF, **more):
        response = self.post(query, claims, **more)
        assert response.status_code == 200, response.text
        return response.json

    def call(self, route, claims=STAFF, **parameters):
        return self.client.get(f"/v1/{route}", query_string=parameters, headers=self.headers(**claims))

    def found(self, text, claims=STAFF, **parameters):
        return self.call("search", claims, q=text, **parameters).json["results"]

    def expand(self, fragment, claims=STAFF, **parameters):
        response = self.call("expand", claims, id=fragment, **parameters)
        assert response.status_code == 200, response.text
        return response.json


def ids(pack):
    return [fragment["id"] for fragment in pack["fragments"]]
