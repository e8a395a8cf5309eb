"""What agents keep between calls: sessions, long-term memories, boards and feedback. All of it lives in the journal."""
