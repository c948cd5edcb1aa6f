"""Write C source: expression graphs as functions, and users' text as harmless names."""

from twinlift.interop.cgen.graphs import PRECISIONS, Precision, c_functions
from twinlift.interop.cgen.text import Member, identifiers, render
