def is_polite(run):
    return run["reply"] == "Done."
