"""A fitted model: schema, features, learner and target, as one thing."""
