"""The controller's side of the workers: their package, their clients, and the jobs that run on them."""
