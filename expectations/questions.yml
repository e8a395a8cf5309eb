# One row for each question of gates.questions.
table: question_health
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: regressed, max_value: 0}
    severity: critical
    description: Every question that the live release answers is still answered.
    failure: A question is no longer answered.
    message: >-
      Question {number} of gates.questions {why}{where}, and the live release answers it. Undo the change, or if it
      is meant, change the question.
  - type: expect_column_values_to_be_between
    kwargs: {column: unanswered, max_value: 0}
    severity: warning
    description: Every other question is answered too.
    failure: A question is not answered.
    message: Question {number} of gates.questions {why}{where}.
