"""Scores the recall of memories by meaning, with the encoder of a built workspace. It stores nothing.

    python -m benchmarks.memory_recall WORKSPACE

The facts and questions are model-written and model-labelled. The thresholds were set with these among their examples.
"""

import sys
from pathlib import Path

from packhouse.core.api_schemas import NewMemory
from packhouse.reader import Reader
from packhouse.serving.agent_state.memories import MAX_RECALLED, new_memory
from packhouse.serving.agent_state.memory_ranking import MemoryEncoder, ranked

QUESTIONS = {
    "Speaks only Portuguese": "which language do I answer in",
    "Is colour-blind, so avoid red and green in charts": "what palette for the graph",
    "Never schedule meetings on Fridays": "can we book a call at the end of the week",
    "Drives an electric van": "what vehicle do they have",
    "Their budget is approved by the finance director": "who signs off on spending",
    "Wants an aisle seat on flights": "where to put them on the plane",
    "Cannot drink milk": "is a latte ok",
    "Runs a small bakery": "what is their line of business",
    "Likes to be addressed as Doctor": "what title should I use",
    "周末不要打电话": "星期六可以联系吗",
    "对海鲜过敏": "聚餐能点虾吗",
    "常用顺丰寄件": "which courier do they like",
}
UNRELATED = (
    *("how do I cancel a subscription", "show the top five products", "good morning", "is there a warranty on kettles"),
    *(
        "why was my card declined",
        "list overdue invoices",
        "what is 15% of 80",
        "ok great",
        "who manages the warehouse",
    ),
    *("怎么修改密码", "上个月销售额是多少", "track parcel 88213"),
)


def main(workspace: Path) -> None:
    encoder = MemoryEncoder(Reader(workspace).release())
    memories = [new_memory(NewMemory(fact, 8)).memory for fact in QUESTIONS]
    embedded = {one.id: encoder.encode(one) for one in memories if encoder.name}
    for name, vectors in (("keywords alone", {}), ("with the encoder", embedded)):
        recalled = {
            question: [one.fact for one in ranked(memories, question, encoder.related(question, vectors))][
                :MAX_RECALLED
            ]
            for question in (*QUESTIONS.values(), *UNRELATED)
        }
        right = sum(fact in recalled[question] for fact, question in QUESTIONS.items())
        others = sum(len(recalled[question]) for question in QUESTIONS.values()) - right
        stray = sum(bool(recalled[question]) for question in UNRELATED)
        print(f"{name}: {right} of {len(QUESTIONS)} recalled, with {others} others.", end=" ")
        print(f"{stray} of {len(UNRELATED)} unrelated questions recalled something.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
