"""What `watch` reads: Kafka, a folder or standard input, each behind a `Reader`."""
