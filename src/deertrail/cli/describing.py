"""The commands that describe graph files to other tools."""

import typer

from deertrail.cli.graphs import File

commands = typer.Typer()


@commands.command()
def graph(file: File) -> None:
    """Print a graph file as a Mermaid flowchart."""
    from deertrail.cli.words import harmless
    from deertrail.errors import Code, WorkflowError
    from deertrail.graph.files import read_graph
    from deertrail.graph.mermaid import flowchart

    document = read_graph(file)
    if not isinstance(document.get("nodes"), list):
        raise WorkflowError(Code.GRAPH_INVALID, f'{file} is not a graph: it has no list of "nodes".')
    typer.echo(harmless(flowchart(document)).encode())


@commands.command()
def schema() -> None:
    """Print the JSON Schema of graph files, for editors."""
    from deertrail.graph.file_schema import file_schema
    from deertrail.graph.writing import as_json
    from deertrail.nodes import node_types

    typer.echo(as_json(file_schema(node_types())).encode(), nl=False)
