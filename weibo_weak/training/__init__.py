"""Batches from shards, the schedule, pretraining and fine-tuning."""
