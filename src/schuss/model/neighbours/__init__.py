"""The model "knn": an exact `search`, the `learner` that votes, and its `fitting`."""
