"""The opt-in step in which a chat model helps to read a question. Nothing that it proposes is used unchecked."""
