"""Networks inside a `Model`: the `learners`, their `fitting`, and their `updating` on new rows."""
