"""The leaderboard, the verdict, the findings and the release check."""
