"""`kentroid demo`."""

import click

from kentroid.cli.messages import plain_messages


@click.command()
def demo() -> None:
    """Cluster a real data set of wines and show the result."""
    with plain_messages():
        from kentroid.cli.display import show_demo
        from kentroid.workflows.demo import cluster_wines

        show_demo(cluster_wines())
