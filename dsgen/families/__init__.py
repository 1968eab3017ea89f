"""What a model's tensors mean, and how DeepStream is to read them.

Each file in `known` offers the readings of one family. `recognition` picks one, and `parsers`
turns it into nodes for the graph or into a C++ parser.
"""

from dsgen.families.preparation import prepare
from dsgen.families.recognition import identify, recognise
from dsgen.families.side_files import read_side_files, suggest_size

__all__ = ["identify", "prepare", "read_side_files", "recognise", "suggest_size"]
