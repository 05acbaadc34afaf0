"""LightGBM's text files.

Its parser may crash on a file that is cut short, or load just the first trees, so a file is
checked to be whole first.
"""

import json
import re

Fields = dict[str, str]

END_OF_TREES = "\nend of trees\n"


class ModelText:
    """A model's text, in its three parts."""

    def __init__(self, text: str) -> None:
        body, _, self.footer = text.partition(END_OF_TREES)
        self.head, *self.blocks = body.split("\nTree=")
        self.header = fields(self.head)
        self.n_scores = int(self.header["num_tree_per_iteration"])
        self.n_features = int(self.header["max_feature_idx"]) + 1
        self.objective, *self.objective_options = self.header.get("objective", "custom").split()

    def with_objective(self, name: str, options: str) -> "ModelText":
        """Return the text without its trees, under another objective."""
        head = re.sub(r"(?m)^objective=.*", f"objective={name} {options}", self.head)
        footer = re.sub(r"(?m)^\[objective: .*", f"[objective: {name}]", self.footer)
        return ModelText(head + END_OF_TREES + footer)

    def parameter(self, name: str) -> str:
        """Return a training parameter's text, which is empty if the file has none."""
        found = re.search(rf"(?m)^\[{name}: (.*)\]$", self.footer)
        return found[1] if found else ""

    def ranges(self) -> list[tuple[float, float] | None]:
        """Return each column's least and greatest value, or None for one that was of no use."""
        infos = self.header["feature_infos"].split()
        seen = [[float(v) for v in info.strip("[]").split(":") if v != "none"] for info in infos]
        return [(min(values), max(values)) if values else None for values in seen]

    def n_categories(self) -> list[int]:
        """Count each column's codes. A numeric one has its range in brackets instead of a list."""
        infos = self.header["feature_infos"].split()
        return [
            0 if seen is None or info.startswith("[") else int(seen[1]) + 1
            for info, seen in zip(infos, self.ranges(), strict=True)
        ]


def fields(block: str) -> Fields:
    """Read lines of the form name=value."""
    return dict(line.split("=", 1) for line in block.split("\n") if "=" in line)


def whole_text(data: bytes) -> str:
    """Return a model's text as LightGBM can safely read it, or raise ValueError."""
    text = data.decode("utf-8-sig").replace("\r\n", "\n")
    # Early releases mark no end of the trees, and write no parameters.
    end = re.search(r"(?m)^end of trees\n|\nfeature importances:\n", text)
    ending = r"(?m)^(end of parameters|feature importances:|pandas_categorical:.*)$"
    if not (text.startswith("tree\n") and end and re.search(ending, text)) or "\0" in text:
        raise ValueError("its start or its end is missing")
    body = text[: end.start()]
    last_line = text.rstrip().rpartition("\n")[2]
    if not re.fullmatch(r"end of parameters|feature importances:|.*=\d+", last_line):
        # These are the categories of a DataFrame, without which their codes mean nothing.
        json.loads(last_line.removeprefix("pandas_categorical:"))
    head, *trees = re.split(r"(?m)^(?=Tree=)", body)
    sizes = re.search(r"(?m)^tree_sizes=(.*)\n", head)
    if sizes is None:
        return text
    if [len(tree) for tree in trees] != [int(size) for size in sizes[1].split()]:
        raise ValueError("its trees are not those that it lists")
    # Given the sizes, LightGBM parses on threads, where any error aborts the process.
    return text.replace(sizes[0], "", 1)
