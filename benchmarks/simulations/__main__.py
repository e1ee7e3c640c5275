"""Prints the tables of docs/simulations.md. Arguments keep only the claims that hold one of those words."""

import sys
import warnings

from benchmarks.simulations import TOPICS


def main(words: list[str]) -> None:
    warnings.simplefilter("ignore")
    for topic in TOPICS:
        chosen = [each for each in topic.all if any(word in f"{topic.title} {each.name}" for word in words)]
        if chosen:
            print(f"\n## {topic.title}\n\n{topic.note}\n")
            print("| simulation | logs | result | target |\n| --- | --- | --- | --- |")
        for claim in chosen:
            result = claim.run(claim.logs)
            target = claim.target if result.holds else f"{claim.target} **missed**"
            print(f"| {claim.name} | {claim.logs:,} | {result} | {target} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or [""])
