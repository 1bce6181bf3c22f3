"""ci-eval schema"""

import json

import click

from ci_eval.manifest.definitions import json_schema


@click.command("schema", short_help="Print the manifest's JSON Schema.")
def command() -> None:
    """Print the manifest's JSON Schema, with which editors complete and explain each key.

    \b
    Example:
      ci-eval schema > evals.schema.json
    Then start the manifest with:
      # yaml-language-server: $schema=evals.schema.json
    """
    click.echo(json.dumps(json_schema(), indent=2))
