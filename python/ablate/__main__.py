"""`python -m ablate` is the program, for an installation whose bin is not in PATH."""

import os
import sys

from ablate._program import environment, find_program

if __name__ == "__main__":
    os.execve(find_program(), ["ablate", *sys.argv[1:]], environment())
