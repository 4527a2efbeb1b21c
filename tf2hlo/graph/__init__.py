"""TF's graphs and functions in a light form, and reading them."""

from tf2hlo.graph.graph import Graph, Schedule
from tf2hlo.graph.node import Endpoint, Node
from tf2hlo.graph.reading import from_concrete_function, from_graph_def, parse_endpoint
