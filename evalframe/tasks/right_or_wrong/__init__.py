"""The task of logs that say only whether each answer is right."""
