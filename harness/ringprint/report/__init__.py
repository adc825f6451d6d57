"""Pictures of recordings: a web page, a Perfetto trace or a Graphviz graph."""
