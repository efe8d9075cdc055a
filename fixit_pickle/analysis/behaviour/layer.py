"""The questions about what code does, on top of those about where values go."""

from ..flow.layer import FlowLayer
from .call_graph import CallGraph
from .effects import SideEffects
from .exports import Exports
from .mutations import Mutations
from .order import Order


class BehaviourLayer(FlowLayer):
    def _add_parts(self) -> None:
        super()._add_parts()
        self.call_graph = CallGraph(self)
        self.order = Order(self)
        self.effects = SideEffects(self)
        self.exports = Exports(self)
        self.mutations = Mutations(self)
