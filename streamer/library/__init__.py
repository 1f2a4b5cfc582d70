"""What `import streamer` offers: `Classifier`, `Estimator` and `open`."""
