"""Recent messages, with their verdicts, revisions and audits."""
