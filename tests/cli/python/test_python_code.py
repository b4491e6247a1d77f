"""A class or function of a script or of cells gives the same answer in another Python."""

import re
import subprocess
import sys
import textwrap

import pytest
from support.scripts import run_script

# As IPython does, it runs each cell under a name that only the cache of lines knows.
KERNEL = """
import linecache, os
from ablate._dict_study.code_file import code_file, name_of
for _number, _cell in enumerate({cells!r}):
    linecache.cache[f"<cell-{{_number}}>"] = (len(_cell), None, _cell.splitlines(True), f"<cell-{{_number}}>")
    exec(compile(_cell, f"<cell-{{_number}}>", "exec"))
"""
WRITE = """
_code = code_file(Block, os.path.abspath("written.py"))
open("written.py", "w").write(_code.text)
print(name_of(Block), Block()(3), _code.places, sep="\\n")
"""
BLOCK = "class Block:\n    def __call__(self, x):\n        return "
AS_SOURCE = {
    "helpers": [
        "import math as m\nfrom operator import add as plus\nimport xml.dom.minidom\nK = {'a': (1, 2.5)}",
        "def twice(x):\n    return 2 * x if x < 5 else twice(x - 1)\ndouble = twice",
        BLOCK + "plus(double(x), m.floor(K['a'][1])) + len(xml.dom.minidom.__name__)",
    ],
    "no methods": [BLOCK.replace("Block", "Base") + "x * self.k", "K = 4\nclass Block(Base):\n    k = K"],
    "redefined": [BLOCK + "x", BLOCK + "x + 1"],
    "a later constant": ["K = 1\n" + BLOCK + "x * K", "K = 7"],
    "indented": ["if True:\n" + textwrap.indent(BLOCK + "[x + i for i in range(2)]", "    ")],
    "a dataclass": [
        "from dataclasses import dataclass\n@dataclass\nclass Config:\n    k: int = 5",
        BLOCK + "x * Config().k + self.more\n    @property\n    def more(self):\n        return 1",
    ],
    "a subclass of itself": [BLOCK + "x * Part.k\nclass Part(Block):\n    k = 2\n    def f(self): return super()"],
}
AS_PICKLE = {
    "a default that changed": ["K = 1\nclass Block:\n    def __call__(self, x, k=K):\n        return x * k", "K = 7"],
    "an attribute that was set": [
        "class Block:\n    k = 1\n    def __call__(self, x): return x * self.k",
        "Block.k = 7",
    ],
    "a method that was set": [BLOCK + "x", "Block.__call__ = lambda self, x: -x"],
    "an old base": [
        BLOCK.replace("Block", "Base") + "x",
        "class Block(Base): pass",
        BLOCK.replace("Block", "Base") + "-x",
    ],
    "a closure": ["def make(k):\n" + textwrap.indent(BLOCK + "x * k\nreturn Block", "    "), "Block = make(4)"],
    "an array": ["import numpy\nK = numpy.arange(4)\n" + BLOCK + "x * K.sum()"],
}


def written(folder, definitions):
    name, answer, places = run_script(folder, definitions + WRITE).stdout.splitlines()
    again = [sys.executable, "-c", f"import written; print(written.{name}()(3))"]
    assert subprocess.check_output(again, cwd=folder, text=True).strip() == answer
    return (folder / "written.py").read_text(), eval(places)


@pytest.mark.parametrize("case", [*AS_SOURCE, *AS_PICKLE])
def test_cells(tmp_path, case):
    cells = (AS_SOURCE | AS_PICKLE)[case]
    text, places = written(tmp_path, KERNEL.format(cells=cells))
    assert ("pickle" in text) == (case in AS_PICKLE)
    assert places
    for line, place in places.items():
        cell, number = map(int, place.removeprefix("<cell-").split(">:"))
        assert text.splitlines()[line - 1].endswith(cells[cell].splitlines()[number - 1].strip())


def test_an_error_in_a_pickle_has_the_cells_line(tmp_path):
    _, places = written(tmp_path, KERNEL.format(cells=["import numpy\nK = numpy.ones(1)", "\n" + BLOCK + "K * 1 / x"]))
    again = [sys.executable, "-c", "import written; written.Block()(None)"]
    errors = subprocess.run(again, cwd=tmp_path, capture_output=True, text=True, check=False).stderr
    assert places[int(re.search(r'written.py", line (\d+)', errors)[1])] == "<cell-1>:4"


def test_a_script_is_not_run_again(tmp_path):
    text, _ = written(tmp_path, KERNEL.format(cells=[]) + "\n".join(AS_SOURCE["helpers"]))
    assert "pickle" not in text and "print" not in text


def test_code_whose_text_is_lost(tmp_path):
    written(tmp_path, KERNEL.format(cells=[]) + f"exec({BLOCK + 'x + 1'!r})")


def test_what_cannot_travel_is_refused(tmp_path):
    script = (
        "import ablate, threading\nLOCK = threading.Lock()\n" + BLOCK + "LOCK\nablate.run({'model.blocks.ffn': Block})"
    )
    assert "Error: study['model.blocks.ffn']: Block uses something" in run_script(tmp_path, script, status=1).stderr
