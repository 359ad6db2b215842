def main(*lines):
    """A source whose `main` has these lines, the first of them at line 2."""
    return "def main(inputs):\n" + "".join(f"    {line}\n" for line in lines)
