import sys

from pyunwind.cli import main

sys.exit(main())
