"""Results as Markdown tables, ready for the manual."""


def print_table(title, header, rows):
    """Print each row as it comes, since some take a minute."""
    print(f"\n### {title}\n")
    _print_row(header)
    _print_row(["---"] * len(header))
    for row in rows:
        _print_row(row)


def _print_row(cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
