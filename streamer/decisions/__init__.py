"""From scores to verdicts: thresholds, the review budget and audits."""
