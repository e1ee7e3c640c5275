"""Rewrites the tables in docs/metrics.md from the registry: python -m scripts.metrics_page"""

from pathlib import Path

from evalframe.metrics.measures import measure
from evalframe.metrics.registry import REGISTRY

PAGE = Path(__file__).parent.parent / "docs" / "metrics.md"
MARK = "<!-- Below this line, scripts/metrics_page.py writes the page. -->"


def _group(name: str) -> str:
    each = measure(name)
    return "Of scores" if each.uses_scores else "Of one class" if each.is_of_one_class else "Of a whole model"


def page() -> str:
    lines = [PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK]
    for group in dict.fromkeys(map(_group, REGISTRY)):
        lines += [
            f"\n## {group}\n",
            "| name | formula | range | scikit-learn |",
            "| --- " * 4 + "|",
        ]
        for metric in (
            metric for name, metric in REGISTRY.items() if _group(name) == group and not metric.same_as
        ):
            formula = metric.formula.replace("{", "").replace("}", "").replace("cut-off", "threshold")
            span = "{:g} to {:g}".format(*metric.range) + (
                "" if metric.higher_is_better else ", lower is better"
            )
            names = ", ".join(
                f"`{each.name}`" for each in REGISTRY.values() if metric.name in (each.name, each.same_as)
            )
            lines.append(f"| {names} | {formula} | {span} | {metric.sklearn} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
