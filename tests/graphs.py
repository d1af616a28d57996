"""A look at what a traced function holds."""


def pads_rows(function):
    """The nodes of `value_rowids`, which takes the memory of the rows times the longest of them."""
    graph = function.get_concrete_function().graph.as_graph_def()
    nodes = [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)]
    return [node.name for node in nodes if node.op == "Tile" and "Repeat" in node.name]
