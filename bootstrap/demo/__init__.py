"""The demo: sample messages, played through Kafka to a real worker."""
