GROUPS = {"feat": "features", "fix": "fixes"}


def main(inputs):
    changes = {"breaking": [], "features": [], "fixes": []}
    for subject in inputs["commits"].splitlines():
        kind, _, change = subject.strip().partition(":")
        group = "breaking" if kind.endswith("!") else GROUPS.get(kind.split("(")[0])
        if group and change:
            changes[group].append(change.strip())
    return changes
